#include "base/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/utf8.h"

#include <errno.h>
#include <unistd.h>

enum log_level log_threshold = LOG_INFO;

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

void log_write(enum log_level level, const char *part, const char *format, ...)
{
    int saved_errno = errno;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *message = text_vformat(format, args);
    va_end(args);

    nanos now = clock_wall();
    AUTO(buf_clear) struct buf line = {0};
    buf_printf(&line, "%.19s.%03dZ [%s] %s: ", time_text(now).text, (int)(now % SECOND / MILLISECOND),
               level_names[level], part);
    buf_add_printable(&line, message);
    buf_add_char(&line, '\n');
    file_write_all(STDERR_FILENO, line.data, line.len, NULL);
    errno = saved_errno;
}
