/* unit-tests [SUITE | SUITE.TEST]...: runs the tests that match a pattern, or all of them. */
#include "unit/unit.h"

#include <err.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SUITE_TIMEOUT_SECONDS = 300
};

struct test {
    char suite[64];
    char name[256]; /* SUITE.TEST */
    const char *file;
    int line;
    void (*run)(void);
};

static struct test *tests;
static size_t test_count;

void unit_register(const char *file, int line, const char *name, void (*run)(void))
{
    static size_t capacity;
    if (test_count == capacity) {
        capacity = capacity ? 2 * capacity : 256;
        tests = reallocarray(tests, capacity, sizeof *tests);
        if (!tests)
            abort();
    }
    const char *suite = basename(file);
    if (strncmp(suite, "test_", strlen("test_")) == 0)
        suite += strlen("test_");

    struct test *test = &tests[test_count++];
    *test = (struct test){.file = file, .line = line, .run = run};
    int length = (int)strcspn(suite, ".");
    snprintf(test->suite, sizeof test->suite, "%.*s", length, suite);
    snprintf(test->name, sizeof test->name, "%.*s.%s", length, suite, name);
}

void unit_skip(const char *reason)
{
    const char *ci = getenv("CI");
    if (ci && strcmp(ci, "true") == 0)
        fail_msg("CI may not skip a test: %s", reason);
    print_message("# skipping: %s\n", reason);
    skip();
    abort();
}

void unit_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

static int compare_tests(const void *left, const void *right)
{
    const struct test *a = left, *b = right;
    int order = strcmp(a->suite, b->suite);
    if (order == 0)
        order = strcmp(a->file, b->file);
    return order != 0 ? order : a->line - b->line;
}

static bool matches(const struct test *test, const char *pattern)
{
    return fnmatch(pattern, test->suite, 0) == 0 || fnmatch(pattern, test->name, 0) == 0;
}

/* A pattern that matches nothing is a mistake, and must not look like a pass. */
static void keep_matching(char **patterns)
{
    size_t kept = 0;
    for (char **pattern = patterns; *pattern; pattern++) {
        bool found = false;
        for (size_t i = 0; i < test_count; i++) {
            if (!matches(&tests[i], *pattern))
                continue;
            found = true;
            if (i >= kept) {
                struct test chosen = tests[i];
                tests[i] = tests[kept];
                tests[kept++] = chosen;
            }
        }
        if (!found)
            errx(2, "no suite or test matches \"%s\"", *pattern);
    }
    test_count = kept;
}

static void call_test(void **state)
{
    const struct test *test = *state;
    test->run();
}

static _Noreturn void run_suite(struct test *first, size_t count)
{
    struct CMUnitTest *group = calloc(count, sizeof *group);
    if (!group)
        abort();
    for (size_t i = 0; i < count; i++)
        group[i] = (struct CMUnitTest){first[i].name, call_test, .initial_state = &first[i]};

    alarm(SUITE_TIMEOUT_SECONDS);
    int failures = _cmocka_run_group_tests(first->suite, group, count, NULL, NULL);
    free(group);
    if (failures == 0)
        exit(EXIT_SUCCESS);
    /* A failed assertion jumps past cleanups; the leaks that follow would only bury it. */
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

/* Its own process keeps a crash or a leak to the suite that caused it. */
static bool suite_passes(struct test *first, size_t count)
{
    pid_t child = fork();
    if (child == 0)
        run_suite(first, count);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "suite %s", first->suite);
    if (WIFSIGNALED(status))
        printf("# suite %s ended by a signal: %s\n", first->suite, strsignal(WTERMSIG(status)));
    if (status != 0)
        printf("# suite %s FAILED\n", first->suite);
    return status == 0;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    cmocka_set_message_output(CM_OUTPUT_TAP);
    if (argc > 1)
        keep_matching(argv + 1);
    if (test_count > 0)
        qsort(tests, test_count, sizeof *tests, compare_tests);

    size_t suites = 0, failed = 0;
    for (size_t start = 0, end = 0; start < test_count; start = end, suites++) {
        while (end < test_count && strcmp(tests[end].suite, tests[start].suite) == 0)
            end++;
        failed += !suite_passes(&tests[start], end - start);
    }
    printf("# %zu tests in %zu suites; %zu suites failed\n", test_count, suites, failed);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
