/* The agent's log, on standard error. One call is one line and one write, from any thread.
 * Control characters are escaped, so users' text cannot forge a line. Never log a secret. */
#pragma once

#include "base/list.h"

enum log_level {
    LOG_TRACE,
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
    LOG_OFF
};

extern enum log_level log_threshold;
/* Set both before other threads log. `log_copy` is given each line too, and must not log. */
extern bool log_as_json;
extern void (*log_copy)(const char *line, size_t len);

/* Takes a level's name in any case. */
bool log_level_parse(const char *name, enum log_level *out);
const char *log_level_name(enum log_level level);

struct log_entry {
    int64_t time; /* Wall-clock nanoseconds. */
    enum log_level level;
    const char *part, *message;
};

struct buf;
/* Adds its line. */
void log_format(const struct log_entry *entry, bool as_json, struct buf *out);

/* Is given every entry from its level up, whatever the threshold. The caller owns it. */
struct log_tap {
    enum log_level level;
    void (*take)(struct log_tap *tap, const struct log_entry *entry); /* On any thread. It must not log. */
    struct link link;
};

void log_tap_add(struct log_tap *tap);
/* After this, `take` is not running, and is not called. */
void log_tap_remove(struct log_tap *tap);

bool log_is_wanted(enum log_level level);
void log_write(enum log_level level, const char *part, const char *format, ...) PRINTF(3, 4);

/* `part` names who speaks: log_info("registry", "wrote %s", id). The arguments are not evaluated
 * when the level is off. */
#define log_at(level, ...) (log_is_wanted(level) ? log_write(level, __VA_ARGS__) : (void)0)
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LOG_WARN, __VA_ARGS__)
#define log_error(...) log_at(LOG_ERROR, __VA_ARGS__)
