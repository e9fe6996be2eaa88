#include "unit/unit.h"

#include "base/byte_size.h"
#include "model/artifact_source.h"

static void expect(const char *text, const char *expected)
{
    struct error err;
    AUTO(artifact_source_clear) struct artifact_source source = {0};
    if (artifact_source_parse(&(struct task_artifact){.source = (char *)text}, &source, &err) < 0) {
        assert_contains(err.message, expected);
        return;
    }
    AUTO(free_text)
    char *found = text_format("%s %s, shown %s, in %s, as %s", source.is_git ? "git" : "http", source.url,
                              source.shown, text_or(source.subdirectory, "-"), text_or(source.archive, "-"));
    assert_string_equal(found, expected);
}

TEST(sources_are_read_in_the_notation_of_go_getter)
{
    expect("https://u:p@h/a.tar.gz//d?x=%2f&checksum=md5:1&y",
           "http https://u:p@h/a.tar.gz?x=%2f&y, shown https://h/a.tar.gz, in d, as tar.gz");
    expect("http::http://h/a.zip?archive=false&ref=1",
           "http http://h/a.zip?ref=1, shown http://h/a.zip, in -, as -");
    expect("git::https://h/r.zip?ref=v1", "git https://h/r.zip, shown https://h/r.zip, in -, as -");
    expect("github.com/o/r/a/b",
           "git https://github.com/o/r.git, shown https://github.com/o/r.git, in a/b, as -");
    expect("git@h:o/r.git//a", "git git@h:o/r.git, shown git@h:o/r.git, in a, as -");
}

TEST(other_sources_are_refused_by_name)
{
    expect("s3://bucket/key", "does not support s3 artifacts");
    expect("hg::https://h/r", "does not support hg artifacts");
    expect("git::file:///srv/r", "does not support file artifacts");
    expect("/etc/hostname", "not HTTP, HTTPS or git URLs");
    expect("git::-option@h:r", "not HTTP, HTTPS or git URLs");
    expect("git::https://h/r?ref=--option", "cannot start with");
    expect("https://h/a?archive=rar", "the option archive");
}

TEST(sizes_are_decimal_or_binary)
{
    uint64_t bytes;
    assert_true(byte_size_parse("1.5 gb", &bytes) && bytes == 1500000000);
    assert_true(byte_size_parse("2KiB", &bytes) && bytes == 2048);
    assert_true(byte_size_parse("0", &bytes) && bytes == 0);
    assert_false(byte_size_parse("-1", &bytes) || byte_size_parse("1 mile", &bytes) ||
                 byte_size_parse("", &bytes));
    assert_string_equal(byte_size_text(999).text, "999 B");
    assert_string_equal(byte_size_text(12345678).text, "12 MB");
}
