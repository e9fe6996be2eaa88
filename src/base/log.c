#include "base/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/utf8.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum log_level log_threshold = LOG_INFO;
bool log_as_json;
void (*log_copy)(const char *line, size_t len);

static pthread_mutex_t taps_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list taps;
static _Atomic enum log_level tapped_level = LOG_OFF; /* The lowest of theirs. */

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

static void set_tapped(struct log_tap *tap, bool is_tapped)
{
    pthread_mutex_lock(&taps_lock);
    link_remove(&tap->link);
    if (is_tapped)
        list_append(&taps, &tap->link);
    enum log_level lowest = LOG_OFF;
    list_each (each, &taps, struct log_tap, link)
        lowest = MIN(lowest, each->level);
    tapped_level = lowest;
    pthread_mutex_unlock(&taps_lock);
}

void log_tap_add(struct log_tap *tap)
{
    set_tapped(tap, true);
}

void log_tap_remove(struct log_tap *tap)
{
    set_tapped(tap, false);
}

bool log_is_wanted(enum log_level level)
{
    return level >= log_threshold || level >= tapped_level;
}

/* With the keys that Nomad's lines have. */
static void add_json(const struct log_entry *entry, struct buf *out)
{
    AUTO(free_text) char *level = text_lower(text_dup(level_names[entry->level]));
    AUTO(free_text)
    char *time =
        text_format("%.19s.%06dZ", time_text(entry->time).text, (int)(entry->time % SECOND / MICROSECOND));
    const char *const members[][2] = {
        {"@level", level}, {"@message", entry->message}, {"@module", entry->part}, {"@timestamp", time}};
    AUTO(buf_clear) struct buf json = {0};
    struct json_writer writer = {.out = &json};
    json_begin_object(&writer);
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        json_string(json_key(&writer, members[i][0]), members[i][1]);
    json_end_object(&writer);
    buf_add_printable_json(out, json.data);
}

void log_format(const struct log_entry *entry, bool as_json, struct buf *out)
{
    if (as_json) {
        add_json(entry, out);
    } else {
        buf_printf(out, "%.19s.%03dZ [%s] %s: ", time_text(entry->time).text,
                   (int)(entry->time % SECOND / MILLISECOND), level_names[entry->level], entry->part);
        buf_add_printable(out, entry->message);
    }
    buf_add_char(out, '\n');
}

static void write_line(const struct log_entry *entry)
{
    AUTO(buf_clear) struct buf line = {0};
    log_format(entry, log_as_json, &line);
    file_write_all(STDERR_FILENO, line.data, line.len, NULL);
    if (log_copy)
        log_copy(line.data, line.len);
}

static void give_to_taps(const struct log_entry *entry)
{
    pthread_mutex_lock(&taps_lock);
    list_each (tap, &taps, struct log_tap, link)
        if (entry->level >= tap->level)
            tap->take(tap, entry);
    pthread_mutex_unlock(&taps_lock);
}

void log_write(enum log_level level, const char *part, const char *format, ...)
{
    int saved_errno = errno;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);

    struct log_entry entry = {clock_wall(), level, part, message};
    if (level >= log_threshold)
        write_line(&entry);
    if (level >= tapped_level)
        give_to_taps(&entry);
    errno = saved_errno;
}
