#include "base/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/utf8.h"

#include <errno.h>
#include <unistd.h>

enum log_level log_threshold = LOG_INFO;
bool log_as_json;
void (*log_copy)(const char *line, size_t len);

static const char *const level_names[] = {"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"};

bool log_level_parse(const char *name, enum log_level *out)
{
    for (size_t i = 0; i < ARRAY_LEN(level_names); i++) {
        if (text_equal_nocase(name, level_names[i])) {
            *out = (enum log_level)i;
            return true;
        }
    }
    return false;
}

const char *log_level_name(enum log_level level)
{
    return level_names[level];
}

/* With the keys that Nomad's lines have. */
static void add_json(struct buf *line, const char *time, enum log_level level, const char *part,
                     const char *message)
{
    AUTO(free_text) char *level_name = text_lower(text_dup(level_names[level]));
    const char *const members[][2] = {
        {"@level", level_name}, {"@message", message}, {"@module", part}, {"@timestamp", time}};
    struct json_writer writer = {.out = line};
    json_begin_object(&writer);
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        json_string(json_key(&writer, members[i][0]), members[i][1]);
    json_end_object(&writer);
}

void log_write(enum log_level level, const char *part, const char *format, ...)
{
    int saved_errno = errno;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);

    nanos now = clock_wall();
    AUTO(buf_clear) struct buf line = {0};
    AUTO(free_text)
    char *time = text_format("%.19s.%03dZ", time_text(now).text, (int)(now % SECOND / MILLISECOND));
    if (log_as_json) {
        add_json(&line, time, level, part, message);
    } else {
        buf_printf(&line, "%s [%s] %s: ", time, level_names[level], part);
        buf_add_printable(&line, message);
    }
    buf_add_char(&line, '\n');
    file_write_all(STDERR_FILENO, line.data, line.len, NULL);
    if (log_copy)
        log_copy(line.data, line.len);
    errno = saved_errno;
}
