#include "base/file.h"
#include "base/rotated_log.h"
#include "unit/unit.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct rig {
    char alloc_dir[32], task[8];
    char *folder;
    struct log_settings settings;
    struct rotated_log log;
};

static void rig_open(struct rig *rig, int64_t max_files, int64_t max_file_bytes)
{
    *rig = (struct rig){.alloc_dir = "/tmp/muster-logs-XXXXXX", .task = "web"};
    assert_non_null(mkdtemp(rig->alloc_dir));
    rig->folder = text_format("%s/alloc/logs", rig->alloc_dir);
    assert_int_equal(directory_make(rig->folder, 0700, NULL), 0);
    rig->settings = (struct log_settings){rig->alloc_dir, rig->task, false, max_files, max_file_bytes};
    rotated_log_init(&rig->log, &rig->settings, 0);
}

static void rig_close(struct rig *rig)
{
    rotated_log_rest(&rig->log);
    directory_remove(rig->alloc_dir, NULL);
    free(rig->folder);
}

static void write_text(struct rig *rig, const char *text)
{
    assert_int_equal(rotated_log_write(&rig->log, text, strlen(text), NULL), 0);
    rotated_log_prune(&rig->log);
}

static void assert_files(const struct rig *rig, const char *expected)
{
    AUTO(strlist_clear) struct strlist names = {0};
    AUTO(buf_clear) struct buf all = {0};
    directory_list(rig->folder, &names, NULL);
    vec_each (name, &names) {
        AUTO(free_text) char *path = text_format("%s/%s", rig->folder, *name);
        buf_printf(&all, "[%s]", text_after(*name, "web.stdout."));
        file_read(path, 1000, &all, NULL);
    }
    assert_string_equal(buf_text(&all), expected);
}

TEST(files_end_at_lines_and_the_oldest_go)
{
    AUTO(rig_close) struct rig rig;
    rig_open(&rig, 3, 10);
    assert_int_equal(rotated_log_locate(&rig.log, NULL), 0);
    assert_files(&rig, "[0]");
    write_text(&rig, "one\ntwo\nthree\nfour\n");
    assert_files(&rig, "[0]one\ntwo\n[1]three\n[2]four\n");
    write_text(&rig, "abcdefghijklm");
    assert_files(&rig, "[2]four\n[3]abcdefghij[4]klm");
}

TEST(a_later_writer_carries_on_and_can_tell_what_was_added)
{
    AUTO(rig_close) struct rig rig;
    rig_open(&rig, 5, 4);
    write_text(&rig, "ab");
    struct rotated_log earlier = rig.log;
    write_text(&rig, "cdefghijk");
    rotated_log_rest(&rig.log);

    rotated_log_init(&rig.log, &rig.settings, 0);
    assert_int_equal(rotated_log_locate(&rig.log, NULL), 0);
    assert_int_equal(rotated_log_bytes_since(&rig.log, earlier.index, earlier.size), 9);
    write_text(&rig, "lm");
    assert_files(&rig, "[0]abcd[1]efgh[2]ijkl[3]m");
}

TEST(only_a_regular_file_is_written)
{
    AUTO(rig_close) struct rig rig;
    rig_open(&rig, 1, 100);
    AUTO(free_text) char *path = text_format("%s/web.stdout.0", rig.folder);
    assert_int_equal(symlink("other", path), 0);
    assert_int_equal(rotated_log_write(&rig.log, "x", 1, NULL), -1);
    assert_int_equal(unlink(path) + mkfifo(path, 0600), 0);
    assert_int_equal(rotated_log_write(&rig.log, "x", 1, NULL), -1);
    assert_int_equal(unlink(path), 0);
    write_text(&rig, "x");
    assert_files(&rig, "[0]x");
}
