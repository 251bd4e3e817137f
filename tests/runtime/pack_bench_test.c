/* The CSV files that tare-bench-pack reads and writes. */
#include "tests/common.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM TARE_BUILD_DIR "/bin/tare-bench-pack"

TestSuite(pack_bench, .fini = end_test);

static void expect(const char *csv, int exit_status, const char *words) {
    if (access(PROGRAM, X_OK) != 0)
        cr_skip_test("tare-bench-pack is not built");
    const char *path = test_file("lifetimes.csv", csv, strlen(csv));
    FILE *pipe = popen(test_text("'%s' '%s' 2>&1", PROGRAM, path), "r");
    cr_assert(pipe);
    char output[1024] = {0};
    cr_assert_gt(fread(output, 1, sizeof output - 1, pipe), 0);
    int status = pclose(pipe);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == exit_status && strstr(output, words),
              "status %d and output:\n%s", status, output);
}

Test(pack_bench, reads_files_as_people_save_them) {
    expect("id,lower,upper,size\na,0,5,3\nb,5,9,2\nc,4,6,1\n", 0, "id,offset\na,0\nb,0\nc,3\n");
    expect("\xEF\xBB\xBFSize,id,lower,upper\r\n3,\"a,b\",-9,5000000000\r\n,,,\r\n 2 ,c,\"4\",9", 0,
           "id,offset\n\"a,b\",0\nc,3\n");
}

Test(pack_bench, names_what_is_wrong) {
    expect("", 1, "expected the header");
    expect("0,0,5,3\n", 1, "line 1: the header has no column named id");
    expect("id;lower;upper;size\n", 1, "line 1: expected the 4 comma-separated fields");
    expect("id,lower,upper,size\n\na,0,5,3k\n", 1, "line 3: size is \"3k\"");
    expect("id,lower,upper,size\na,5,0,3\n", 1, "upper is less than lower");
    expect("id,lower,upper,size\na,0,5,4611686018427387904\n", 1, "2^62");
    expect("id,lower,upper,size\na,0,5,3\na,1,2,3\n", 1, "two rows have the id a");
}
