/* With _TIME_BITS=64, times past 2038 pass through every layer. */
#define _FILE_OFFSET_BITS 64
#define _TIME_BITS 64
#include "check.h"

#include <semaphore.h>
#include <sys/resource.h>
#include <sys/time.h>

static const time_t in_2100 = 4102444800;

static void file_times(void) {
    struct stat status;
    write_file("file", "text", 0600);
    CHECK(utimensat(AT_FDCWD, "file", (struct timespec[]){{in_2100, 1}, {in_2100, 2}}, 0) == 0 && stat("file", &status) == 0);
    CHECK(status.st_mtime == in_2100 && status.st_mtim.tv_nsec == 2 && status.st_size == 4 && S_ISREG(status.st_mode));
    CHECK(gmtime(&in_2100)->tm_year == 200 && timegm(gmtime(&in_2100)) == in_2100);
}

static void clocks_and_waits(void) {
    struct timespec now;
    struct timeval coarse;
    sem_t semaphore;
    CHECK(clock_gettime(CLOCK_REALTIME, &now) == 0 && gettimeofday(&coarse, NULL) == 0);
    CHECK(coarse.tv_sec - now.tv_sec < 100 && time(NULL) - now.tv_sec < 100 && now.tv_nsec < 1000000000);
    sem_init(&semaphore, 0, 0);
    FAILS_WITH(ETIMEDOUT, sem_timedwait(&semaphore, &now));
    long long start = now_ms();
    sleep_ms(20);
    CHECK(now_ms() - start >= 20);

    timer_t timer;
    struct itimerspec left;
    CHECK(timer_create(CLOCK_REALTIME, NULL, &timer) == 0);
    CHECK(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = {in_2100}}, NULL) == 0 && timer_gettime(timer, &left) == 0);
    CHECK(llabs(in_2100 - now.tv_sec - left.it_value.tv_sec) < 100);
}

int main(void) {
    RUN(file_times);
    RUN(clocks_and_waits);
}
