#include "base/file.h"
#include "node/disk_pages.h"
#include "unit/unit.h"

#include <sys/stat.h>

static void add(struct disk_page *page, enum disk_entry_kind kind, const char *path, const char *data)
{
    struct disk_entry *entry = vec_add(&page->entries);
    *entry = (struct disk_entry){kind, .mode = 06755};
    buf_add_text(&entry->path, path);
    buf_add_text(&entry->data, data);
}

/* Writes the file after a data directory that has a link to the scratch folder around it. */
static int write_after_a_link(const char *scratch, const char *path)
{
    AUTO(free_text) char *incoming = text_format("%s/incoming", scratch);
    assert_int_equal(directory_remove(incoming, NULL), 0);
    assert_int_equal(directory_make(incoming, 0700, NULL), 0);
    AUTO(disk_page_clear) struct disk_page page = {0};
    add(&page, DISK_DIRECTORY, "alloc/data", "");
    add(&page, DISK_LINK, "alloc/data/link", "../../..");
    add(&page, DISK_FILE, path, "text");
    struct error err;
    return disk_page_write(incoming, &page, &err);
}

TEST(a_page_writes_only_inside_the_disk_and_gives_no_privilege)
{
    char scratch[] = "/tmp/muster-disk-XXXXXX";
    assert_non_null(mkdtemp(scratch));
    const char *const refused[] = {"",
                                   "file",
                                   "../file",
                                   "../local/file",
                                   "/alloc/data/file",
                                   "alloc/data/../../../file",
                                   "alloc/logs/file",
                                   "web/secrets/file",
                                   "web/local",
                                   "alloc/data/link/file",
                                   "alloc/data/link"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_int_equal(write_after_a_link(scratch, refused[i]), -1);
    AUTO(strlist_clear) struct strlist names = {0};
    assert_int_equal(directory_list(scratch, &names, NULL), 0);
    assert_int_equal(names.len, 1);

    assert_int_equal(write_after_a_link(scratch, "alloc/data/file"), 0);
    AUTO(free_text) char *file = text_format("%s/incoming/alloc/data/file", scratch);
    struct stat status;
    assert_int_equal(stat(file, &status), 0);
    assert_int_equal(status.st_mode & 07777, 0755);
    assert_int_equal(directory_remove(scratch, NULL), 0);
}
