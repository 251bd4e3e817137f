/* Starting with no descriptor to spare. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/resource.h>
#include <tare/tare.h>

Test(shortage, hides_no_quota_of_cores) {
    struct rlimit usual;
    cr_assert(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    cr_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    tare_runtime *runtime;
    tare_error error;
    tare_status status = tare_runtime_create(NULL, &runtime, &error);
    setrlimit(RLIMIT_NOFILE, &usual);
    cr_assert_eq(status, TARE_ERROR_FILE);
    cr_expect(strstr(error.message, "how many cores"), "%s", error.message);
}
