/* The timer by which a program looks for outside signals never shows as SIGALRM, whichever thread serves it. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t alarms;

static void count(int number) { alarms += number == SIGALRM; }

static void *keep_time(void *unused) {
    for (int round = 0; round < 300; round++) {
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 1000}}, NULL);
        usleep(round % 7 * 1000);
    }
    return NULL;
}

int main(void) {
    signal(SIGTERM, count);
    signal(SIGPROF, count);
    signal(SIGALRM, count);
    pthread_t threads[3];
    for (int index = 0; index < 3; index++) pthread_create(&threads[index], NULL, keep_time, NULL);
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
    printf("%d alarms\n", alarms);
    return 0;
}
