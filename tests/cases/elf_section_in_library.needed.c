__attribute__((used, section("rows"))) static const int first = 1, second = 2;
extern const int __start_rows[], __stop_rows[];

int sum_in_library(void) {
    int sum = 0;
    for (const int *row = __start_rows; row < __stop_rows; row++) sum += *row;
    return sum;
}
