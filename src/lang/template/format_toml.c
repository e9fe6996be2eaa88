#include "lang/template/formats.h"

#include "lang/template/literal.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

struct toml_writing {
    struct render *r;
    struct buf path; /* Of the table being written: a."b c" */
    struct buf *out;
};

static bool is_table_array(const struct datum *datum)
{
    for (size_t i = 0; datum->kind == DATUM_LIST && i < datum->len; i++)
        if (!datum_has_members(datum->items[i]))
            return false;
    return datum->kind == DATUM_LIST && datum->len > 0;
}

static bool write_key(struct render *r, const char *key, struct buf *out)
{
    size_t len = strlen(key);
    size_t bare = 0;
    while (isalnum((uint8_t)key[bare]) || key[bare] == '_' || key[bare] == '-')
        bare++;
    if (len == 0 || bare < len)
        return format_write_json(r, &(struct datum){DATUM_STRING, (uint32_t)len, .text = key},
                                 STYLE_UNESCAPED, out);
    buf_add(out, key, len);
    return render_spend(r, len) && render_allows(r, out->len);
}

static void write_float(double number, struct buf *out)
{
    size_t start = out->len;
    if (!isfinite(number)) {
        buf_add_text(out, isnan(number) ? "nan" : number < 0 ? "-inf" : "+inf");
        return;
    }
    literal_write_float(number, 'f', -1, out);
    if (!strchr(out->data + start, '.'))
        buf_add_text(out, ".0");
}

static bool write_inline(struct render *r, const struct datum *datum, unsigned depth, struct buf *out)
{
    if (!render_visits(r, depth) || !render_allows(r, out->len))
        return false;
    if (datum_is_nil(datum))
        return render_fail(r, "TOML has no null");
    if (datum->kind == DATUM_FLOAT) {
        write_float(datum->number, out);
        return render_spend(r, 100);
    }
    if (datum->kind < DATUM_LIST)
        return format_write_json(r, datum, STYLE_UNESCAPED, out);
    buf_add_char(out, datum->kind == DATUM_LIST ? '[' : '{');
    for (size_t i = 0; i < datum->len && !r->failed; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        if (datum_has_members(datum) && write_key(r, datum->members[i].key, out))
            buf_add_text(out, " = ");
        write_inline(r, datum_at(datum, i), depth + 1, out);
    }
    buf_add_char(out, datum->kind == DATUM_LIST ? ']' : '}');
    return !r->failed;
}

static void write_table(struct toml_writing *writing, const struct datum *table, unsigned depth);

static void write_subtable(struct toml_writing *writing, const struct datum *table, bool is_item,
                           unsigned depth)
{
    struct buf *out = writing->out;
    if (out->len > 0 && (depth == 0 || is_item))
        buf_add_char(out, '\n');
    buf_add_repeated(out, ' ', (size_t)depth * 2);
    buf_printf(out, is_item ? "[[%s]]\n" : "[%s]\n", buf_text(&writing->path));
    if (render_allows(writing->r, out->len) && render_spend(writing->r, writing->path.len))
        write_table(writing, table, depth + 1);
}

/* Plain members come first, since all that follows a table's heading belongs to it. */
static void write_table(struct toml_writing *writing, const struct datum *table, unsigned depth)
{
    struct render *r = writing->r;
    for (size_t i = 0; i < table->len && render_visits(r, depth); i++) {
        const struct datum *value = table->members[i].value;
        if (datum_is_nil(value) || datum_has_members(value) || is_table_array(value))
            continue;
        buf_add_repeated(writing->out, ' ', (size_t)depth * 2);
        write_key(r, table->members[i].key, writing->out);
        buf_add_text(writing->out, " = ");
        write_inline(r, value, depth, writing->out);
        buf_add_char(writing->out, '\n');
    }
    size_t path_len = writing->path.len;
    for (size_t i = 0; i < table->len && !r->failed; i++) {
        const struct datum *value = table->members[i].value;
        buf_add_text(&writing->path, depth > 0 ? "." : "");
        write_key(r, table->members[i].key, &writing->path);
        if (datum_has_members(value))
            write_subtable(writing, value, false, depth);
        for (size_t k = 0, count = is_table_array(value) ? value->len : 0; k < count && !r->failed; k++)
            write_subtable(writing, value->items[k], true, depth);
        buf_truncate(&writing->path, path_len);
    }
}

bool format_write_toml(struct render *r, const struct datum *map, struct buf *out)
{
    struct toml_writing writing = {r, .out = out};
    write_table(&writing, map, 0);
    buf_clear(&writing.path);
    return !r->failed;
}
