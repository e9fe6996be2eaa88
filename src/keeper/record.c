#include "keeper/record.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT(member) offsetof(struct run_record, member)
static const struct field run_record_fields[] = {
    {"Version", NULL, &type_int, AT(version)},
    {"Key", NULL, &type_string, AT(key)},
    {"BootID", NULL, &type_string, AT(boot_id)},
    {"Tag", NULL, &type_uint, AT(tag)},
    {"Logs", NULL, &type_log_settings, AT(logs)},
    {"Place", NULL, &type_keeper_place, AT(place)},
    {"Cgroups", NULL, &type_strmap, AT(cgroups)},
    {"Start", NULL, &type_keeper_start, AT(start)},
    {"StartTicks", NULL, &type_uint, AT(start_ticks)},
    {"Exit", NULL, &type_keeper_exit, AT(exit)},
    {"StdoutFD", NULL, &type_int, AT(stdout_fd)},
    {"StderrFD", NULL, &type_int, AT(stderr_fd)},
    {0},
};
#undef AT
const struct type type_run_record = STRUCT_TYPE(struct run_record, run_record_fields);

bool run_key_is_valid(const char *key)
{
    size_t len = strlen(text_or_empty(key));
    return len > 0 && len <= 200 &&
           strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == len;
}

char *run_file_path(const char *key, const char *suffix)
{
    return text_format(KEEPER_RUNS_FOLDER "/%s%s", key, suffix);
}

char *run_record_line(const struct run_record *record)
{
    /* The line end comes first, to part this line from one that a full disk cut short. */
    struct buf line = {0};
    buf_add_char(&line, '\n');
    json_encode(&type_run_record, record, JSON_INTERNAL, &line);
    return buf_take(&line);
}

int run_record_save(const struct run_record *record, struct error *err)
{
    AUTO(free_text) char *path = run_file_path(record->key, "");
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "record the run in the data directory");
    AUTO(free_text) char *line = run_record_line(record);
    return file_write_all(fd, line, strlen(line), err) < 0
               ? error_wrap(err, "record the run in the data directory")
               : 0;
}

int run_record_load(const char *key, struct run_record *record, struct error *err)
{
    AUTO(free_text) char *path = run_file_path(key, "");
    AUTO(buf_clear) struct buf text = {0};
    if (file_read(path, 1 << 20, &text, err) < 0)
        return -1;
    for (const char *line; text.len > 0 && (line = memrchr(text.data, '\n', text.len));) {
        size_t before = (size_t)(line - text.data);
        if (json_decode(&type_run_record, line, text.len - before, JSON_INTERNAL, record, NULL) == 0) {
            if (record->version > RUN_RECORD_VERSION)
                return error_of_kind(err, ERROR_CONFLICT, "\"%s\" was written by a later version of muster",
                                     path);
            if (text_equal(record->key, key))
                return 0;
            type_clear(&type_run_record, record);
        }
        buf_truncate(&text, before);
    }
    return error_of_kind(err, ERROR_INVALID, "\"%s\" is damaged", path);
}

void run_files_remove(const char *key)
{
    /* The record goes last, since it is what leads a successor to the others. */
    static const char *const suffixes[] = {".stdout", ".stderr", ".exit", ""};
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        AUTO(free_text) char *path = run_file_path(key, suffixes[i]);
        unlink(path);
    }
}

struct keeper_exit exit_from_status(int wait_status)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    return (struct keeper_exit){
        .time = clock_wall(), .code = signal ? 128 + signal : WEXITSTATUS(wait_status), .signal = signal};
}
