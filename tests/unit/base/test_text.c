#include "unit/unit.h"

#include "base/address.h"
#include "base/dict.h"
#include "base/encoding.h"
#include "base/hash.h"
#include "base/nanos.h"
#include "base/random.h"
#include "base/text.h"
#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

TEST(durations_read_and_print_as_in_go)
{
    static const struct {
        const char *written;
        nanos value;
        const char *printed;
    } cases[] = {
        {"0", 0, "0s"},
        {"1h1.5m", HOUR + 90 * SECOND, "1h1m30s"},
        {"1500ms", 1500 * MILLISECOND, "1.5s"},
        {"-.25s", -250 * MILLISECOND, "-250ms"},
        {"1001ns", 1001, "1.001µs"},
        {"24h", 24 * HOUR, "24h0m0s"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        nanos value = -1;
        assert_true(duration_parse(cases[i].written, &value));
        assert_int_equal(value, cases[i].value);
        assert_string_equal(duration_text(value).text, cases[i].printed);
    }
    static const char *const refused[] = {"", "30", "1d", "s", ".s", "1 s", "9999999999h", "1s-"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(duration_parse(refused[i], &(nanos){0}));
}

TEST(any_duration_and_time_survives_its_text)
{
    struct random random = {{1}};
    for (int i = 0; i < 2000; i++) {
        nanos value = (nanos)(random_next(&random) >> (2 + random_below(&random, 60))) * (i % 2 ? 1 : -1);
        nanos read = 0;
        assert_true(duration_parse(duration_text(value).text, &read));
        assert_int_equal(read, value);
        assert_true(time_parse(time_text(value).text, &read));
        assert_int_equal(read, value);
    }
}

TEST(times_take_a_zone_and_refuse_days_that_do_not_exist)
{
    nanos time = 0;
    assert_true(time_parse("2024-05-01T14:00:00.5+02:00", &time));
    assert_string_equal(time_text(time).text, "2024-05-01T12:00:00.5Z");
    assert_false(time_parse("1012-02-28T00:00:00Z", &time));
    assert_false(time_parse("2023-02-29T00:00:00Z", &time));
    assert_false(time_parse("2023-02-01T00:00:00", &time));
}

TEST(a_suggestion_is_close_or_absent)
{
    struct suggestion near = {"servcie"};
    struct suggestion far = {"volume"};
    static const char *const names[] = {"services", "service", "server", "vault"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        suggestion_offer(&near, names[i]);
        suggestion_offer(&far, names[i]);
    }
    assert_string_equal(near.best, "service");
    assert_null(far.best);
}

TEST(the_stable_hash_is_siphash_and_keeps_parts_apart)
{
    const uint64_t key[2] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
    const uint8_t message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    assert_int_equal(hash_keyed(key, message, sizeof message), 0xa129ca6149be45e5); /* The paper's example. */
    assert_int_not_equal(hash_add_text(hash_add_text(0, "ab"), "c"),
                         hash_add_text(hash_add_text(0, "a"), "bc"));
}

TEST(a_dict_agrees_with_an_array)
{
    AUTO(dict_clear) struct dict dict = {0};
    int targets[300];
    void *expected[ARRAY_LEN(targets)] = {0};
    struct random random = {{2}};
    for (int step = 0; step < 20000; step++) {
        size_t at = random_below(&random, ARRAY_LEN(targets));
        char key[16];
        snprintf(key, sizeof key, "k%zu", at);
        assert_ptr_equal(dict_get(&dict, key), expected[at]);
        void *value = random_below(&random, 2) ? &targets[at] : NULL;
        assert_ptr_equal(value ? dict_put(&dict, key, value) : dict_remove(&dict, key), expected[at]);
        expected[at] = value;
    }
    size_t walked = 0;
    dict_each (target, &dict, int) {
        assert_ptr_equal(expected[target - targets], target);
        walked++;
    }
    assert_int_equal(walked, dict.len);
}

TEST(base64_round_trips_and_refuses_stray_characters)
{
    for (size_t len = 0; len < 8; len++) {
        AUTO(buf_clear) struct buf text = {0};
        AUTO(buf_clear) struct buf bytes = {0};
        buf_add_base64(&text, "\xff\0\xfe\x01muster", len);
        assert_true(base64_decode(text.data, text.len, &bytes));
        assert_int_equal(bytes.len, len);
        assert_memory_equal(buf_text(&bytes), "\xff\0\xfe\x01muster", len);
    }
    AUTO(buf_clear) struct buf out = {0};
    assert_false(base64_decode("ab!d", 4, &out));
    assert_false(base64_decode("a", 1, &out));
}

TEST(files_from_windows_become_plain_utf8)
{
    static const struct {
        const char *bytes;
        size_t len;
    } files[] = {{"\xef\xbb\xbfj\xf0\x9f\x98\x80", 8},
                 {"\xff\xfej\0\x3d\xd8\0\xde", 8},
                 {"\xfe\xff\0j\xd8\x3d\xde\0", 8},
                 {"j\0\x3d\xd8\0\xde", 6}};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO(buf_clear) struct buf file = {0};
        buf_add(&file, files[i].bytes, files[i].len);
        utf8_normalize_file(&file);
        assert_string_equal(file.data, "j😀");
    }
}

TEST(printable_text_cannot_drive_a_terminal)
{
    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable(&out, "é\x1b[2J\n\xff\xc2\x9b");
    assert_string_equal(out.data, "é\\x1b[2J\\n\\xff\\x9b");
}

TEST(printable_text_keeps_its_order_and_its_script)
{
    /* An override, an isolate, and a joiner that Persian needs. */
    const char *text = "\xe2\x80\xae"
                       "a\r\n\t\xe2\x81\xa6"
                       "\xd9\x85\xe2\x80\x8c\r"; // NOLINT(misc-misleading-bidirectional)
    AUTO(buf_clear) struct buf out = {0};
    buf_add_printable(&out, text);
    assert_string_equal(out.data, "\\u202ea\\x0d\\n\\t\\u2066\xd9\x85\xe2\x80\x8c\\x0d");
    buf_clear(&out);
    buf_add_printable_lines(&out, text);
    assert_string_equal(out.data, "\\u202ea\n\t\\u2066\xd9\x85\xe2\x80\x8c\\x0d");
    buf_clear(&out);
    buf_add_printable_json(&out, "[\n\"\xc2\x9b\x7f\\n\"]");
    assert_string_equal(out.data, "[\n\"\\u009b\\u007f\\n\"]");
}

TEST(hosts_and_ports_join_and_split_in_both_families)
{
    static const char *const hosts[] = {"127.0.0.1", "fd00::1", "example.test"};
    for (size_t i = 0; i < ARRAY_LEN(hosts); i++) {
        AUTO(free_text) char *joined = host_port_join(hosts[i], 80);
        AUTO(free_text) char *host = NULL;
        uint16_t port = 0;
        assert_int_equal(joined[0] == '[', i == 1);
        assert_true(host_port_split(joined, &host, &port));
        assert_string_equal(host, hosts[i]);
        assert_int_equal(port, 80);
    }
    assert_false(host_port_split("a:70000", &(char *){NULL}, &(uint16_t){0}));

    struct cidr cidr;
    struct ip ip;
    assert_true(cidr_parse("172.26.64.0/20", &cidr));
    assert_true(ip_parse("::ffff:172.26.79.255", &ip) && cidr_contains(&cidr, &ip));
    assert_true(ip_parse("172.26.80.0", &ip) && !cidr_contains(&cidr, &ip));
}
