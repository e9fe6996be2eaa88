/* Unit tests: cmocka's assertions, and tests that register themselves.
 *
 *     #include "unit/unit.h"
 *
 *     TEST(a_duration_needs_a_unit)
 *     {
 *         assert_int_equal(...);
 *     }
 *
 * A test's suite is its file's name without "test_" and ".c". Each suite runs in a process of its
 * own, from the root of the checkout, and fails if it leaks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void unit_register(const char *file, int line, const char *name, void (*run)(void));

#define TEST(name)                                                  \
    static void test_that_##name(void);                             \
    __attribute__((constructor)) static void register_##name(void)  \
    {                                                               \
        unit_register(__FILE__, __LINE__, #name, test_that_##name); \
    }                                                               \
    static void test_that_##name(void)

/* Ends the test as skipped, for want of something outside the checkout. Fails it if CI=true. */
_Noreturn void unit_skip(const char *reason);

/* Fails, showing both texts, unless `text` holds `part`. */
#define assert_contains(text, part) unit_assert_contains(text, part, __FILE__, __LINE__)
void unit_assert_contains(const char *text, const char *part, const char *file, int line);
