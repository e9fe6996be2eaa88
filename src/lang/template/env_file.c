#include "lang/template/env_file.h"

#include "base/encoding.h"
#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

enum {
    VARIABLES_MAX = 10000
};

/* JSON's escapes, so that toJSON makes any text safe. */
static bool read_escape(const char **at, struct buf *value)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *simple = **at ? strchr(letters, *(*at)++) : NULL;
    uint32_t code;
    uint32_t low;
    if (simple) {
        buf_add_char(value, "\"\\/\b\f\n\r\t"[simple - letters]);
        return true;
    }
    if ((*at)[-1] != 'u' || !hex_read(at, 4, &code) || code == 0)
        return false;
    if (code >> 10 == 0x36 && text_starts_with(*at, "\\u")) {
        *at += 2;
        if (!hex_read(at, 4, &low) || low >> 10 != 0x37)
            return false;
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    buf_add_utf8(value, code);
    return true;
}

/* Both give NULL, or what is wrong. */
static const char *read_value(const char *at, struct buf *value)
{
    size_t kept = 0; /* Up to the last byte that is not a bare space. */
    for (char quote = 0; quote || (*at && *at != '#');) {
        char byte = *at++;
        if (!byte)
            return "a quote is not closed; for a value with line ends, use toJSON";
        if (quote ? byte == quote : byte == '"' || byte == '\'')
            quote = (char)(quote ? 0 : byte);
        else if (quote != '"' || byte != '\\')
            buf_add_char(value, byte);
        else if (!read_escape(&at, value))
            return "there is an unknown escape between double quotes";
        if (quote || (byte != ' ' && byte != '\t'))
            kept = value->len;
    }
    buf_truncate(value, kept);
    return NULL;
}

static const char *read_line(char *line, struct strmap *variables)
{
    if (!*line || *line == '#')
        return NULL;
    char *equals = strchr(line, '=');
    if (!equals)
        return "there is no \"=\"";
    *equals = 0;
    const char *key = text_trim(line + (text_starts_with(line, "export ") ? strlen("export ") : 0));
    size_t len = 0;
    while (isalpha((uint8_t)key[len]) || key[len] == '_' ||
           (len > 0 && (isdigit((uint8_t)key[len]) || key[len] == '.')))
        len++;
    if (len == 0 || key[len])
        return "a name starts with a letter or \"_\", and has only those, digits and \".\"";
    AUTO(buf_clear) struct buf value = {0};
    const char *problem = read_value(text_trim(equals + 1), &value);
    if (!problem)
        strmap_set(variables, key, buf_text(&value));
    return problem;
}

int env_file_parse(const char *text, size_t len, struct strmap *variables, struct error *err)
{
    if (len == 0)
        return 0;
    if (memchr(text, 0, len))
        return error_of_kind(err, ERROR_INVALID, "the text holds a NUL");
    AUTO(free_text) char *copy = mem_dup(text, len);
    char *rest = copy + (text_starts_with(copy, "\xef\xbb\xbf") ? 3 : 0);
    for (size_t number = 1; rest; number++) {
        const char *problem = read_line(text_trim(strsep(&rest, "\n")), variables);
        if (problem)
            return error_of_kind(err, ERROR_INVALID, "line %zu: %s", number, problem);
        if (variables->len > VARIABLES_MAX)
            return error_of_kind(err, ERROR_INVALID, "there are more than the limit of %d variables",
                                 VARIABLES_MAX);
    }
    return 0;
}
