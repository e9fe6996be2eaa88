/* Collections, and format strings. */
#include "lang/template/print.h"

#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

enum {
    STEPS_PER_SCALAR = 4,
    STEPS_PER_FLOAT = 60,
    WIDTH_MAX = 1000 * 1000,
};

static const struct print_style plain = {.width = -1, .precision = -1};

struct printer {
    struct render *r;
    uint32_t verb;
    const struct print_style *style;
    struct buf *out;
};

static bool print_at_depth(const struct printer *p, const struct datum *datum, unsigned depth);

static void start_complaint(uint32_t verb, struct buf *out)
{
    buf_add_text(out, "%!");
    buf_add_utf8(out, verb);
}

static void print_wrong_verb(const struct printer *p, const struct datum *datum, unsigned depth)
{
    start_complaint(p->verb, p->out);
    buf_printf(p->out, "(%s", datum_type_name(datum));
    if (!datum_is_nil(datum)) {
        buf_add_char(p->out, '=');
        print_at_depth(&(struct printer){p->r, 'v', p->style, p->out}, datum, depth);
    }
    buf_add_char(p->out, ')');
}

static void print_key(const struct printer *p, const struct datum *datum, size_t at, unsigned depth)
{
    const char *key = datum->members[at].key;
    if (datum->kind == DATUM_MAP)
        print_at_depth(p, &(struct datum){DATUM_STRING, (uint32_t)strlen(key), .text = key}, depth);
    else if (p->style->names_fields || p->style->as_source)
        buf_add_text(p->out, key);
    else
        return;
    buf_add_char(p->out, ':');
}

static void print_collection(const struct printer *p, const struct datum *datum, unsigned depth)
{
    bool as_source = p->style->as_source;
    bool has_braces = as_source || datum->kind == DATUM_RECORD;
    buf_add_text(p->out, as_source ? datum_type_name(datum) : datum->kind == DATUM_MAP ? "map" : "");
    buf_add_char(p->out, has_braces ? '{' : '[');
    for (size_t i = 0; i < datum->len && !p->r->failed; i++) {
        if (i > 0)
            buf_add_text(p->out, as_source ? ", " : " ");
        if (datum_has_members(datum))
            print_key(p, datum, i, depth + 1);
        print_at_depth(p, datum_at(datum, i), depth + 1);
    }
    buf_add_char(p->out, has_braces ? '}' : ']');
}

static void print_nil(const struct printer *p, const struct datum *datum, unsigned depth)
{
    if (depth > 0)
        buf_add_text(p->out, p->style->as_source ? "interface {}(nil)" : "<nil>");
    else if (p->verb == 'v')
        print_padded("<nil>", strlen("<nil>"), p->style, p->out);
    else
        print_wrong_verb(p, datum, depth);
}

static void print_leaf(const struct printer *p, const struct datum *datum, unsigned depth)
{
    size_t start = p->out->len;
    bool is_float = datum->kind == DATUM_FLOAT || datum->kind == DATUM_COMPLEX;
    if (!print_scalar(datum, p->verb, p->style, p->out))
        print_wrong_verb(p, datum, depth);
    size_t bytes = p->out->len - start;
    bool is_copied = datum->kind == DATUM_STRING && p->style == &plain;
    render_spend(p->r, (is_float ? STEPS_PER_FLOAT + MAX(bytes * 2, (size_t)MAX(p->style->precision, 0))
                                 : STEPS_PER_SCALAR) +
                           bytes / (is_copied ? BYTES_PER_STEP : 2));
}

static bool print_at_depth(const struct printer *p, const struct datum *datum, unsigned depth)
{
    if (!render_visits(p->r, depth))
        return false;
    bool takes_text = p->verb > 0 && p->verb < 0x80 && strchr("vsqxX", (int)p->verb) && !p->style->as_source;
    if (datum->type && datum->type->describe && takes_text) {
        AUTO(buf_clear) struct buf text = {0};
        datum->type->describe(datum, &text);
        render_spend(p->r, STEPS_PER_FLOAT);
        print_leaf(p, &(struct datum){DATUM_STRING, (uint32_t)text.len, .text = buf_text(&text)}, depth);
    } else if (datum_is_nil(datum)) {
        print_nil(p, datum, depth);
    } else if (datum->kind >= DATUM_LIST) {
        print_collection(p, datum, depth);
    } else if (datum->kind != DATUM_STRING || p->verb == 'v' || p->verb == 's' ||
               render_spend(p->r, datum->len)) {
        print_leaf(p, datum, depth);
    }
    return render_allows(p->r, p->out->len);
}

static bool print_with_verb(struct render *r, const struct datum *datum, uint32_t verb,
                            const struct print_style *style, struct buf *out)
{
    struct printer p = {r, verb, style, out};
    const char *type = datum_type_name(datum);
    if (verb == 'T' && datum_is_nil(datum))
        print_padded(type, strlen(type), style, out);
    else if (verb == 'T')
        print_scalar(&(struct datum){DATUM_STRING, (uint32_t)strlen(type), .text = type}, 's', style, out);
    else if (verb == 'p' || verb == 'w')
        print_wrong_verb(&p, datum, 0);
    else
        print_at_depth(&p, datum, 0);
    return render_allows(r, out->len);
}

bool print_datum(struct render *r, const struct datum *datum, struct buf *out)
{
    return print_with_verb(r, datum, 'v', &plain, out);
}

const struct datum *print_to_string(struct render *r, const struct datum *datum)
{
    if (datum->kind == DATUM_STRING)
        return datum;
    AUTO(buf_clear) struct buf text = {0};
    return print_datum(r, datum, &text) ? render_string(r, &text) : NULL;
}

bool print_all(struct render *r, struct args args, struct buf *out)
{
    for (size_t i = 0; i < args.count; i++) {
        if (i > 0 && args.at[i - 1]->kind != DATUM_STRING && args.at[i]->kind != DATUM_STRING)
            buf_add_char(out, ' ');
        if (!print_datum(r, args.at[i], out))
            return false;
    }
    return true;
}

/* ---- Format strings ---- */

struct formatter {
    const char *at, *end;
    struct args args;
    size_t next;
    bool is_reordered;
    bool has_bad_index, just_had_index; /* In the directive being read. */
    struct buf *out;
};

static bool takes(struct formatter *f, char byte)
{
    bool is_next = f->at < f->end && *f->at == byte;
    f->at += is_next;
    return is_next;
}

/* -1 when there is none. One that is too large uses up the text. */
static int read_count(const char **at, const char *end)
{
    int count = -1;
    for (; *at < end && isdigit((uint8_t) * *at); ++*at) {
        if (count > WIDTH_MAX) {
            *at = end;
            return -1;
        }
        count = MAX(count, 0) * 10 + (**at - '0');
    }
    return count;
}

/* "[2]" chooses the next argument. */
static void read_index(struct formatter *f)
{
    f->just_had_index = false;
    if (!takes(f, '['))
        return;
    f->is_reordered = true;
    const char *close = f->end - f->at >= 2 ? memchr(f->at, ']', (size_t)MIN(f->end - f->at, 64)) : NULL;
    int index = close ? read_count(&f->at, close) : -1;
    f->just_had_index = index >= 0 && f->at == close;
    if (f->just_had_index && index >= 1 && (size_t)index <= f->args.count)
        f->next = (size_t)index - 1;
    else
        f->has_bad_index = true;
    f->at = close ? close + 1 : f->at;
}

/* For "*". */
static bool take_count(struct formatter *f, int *count)
{
    f->just_had_index = false;
    if (f->next >= f->args.count)
        return false;
    const struct datum *given = f->args.at[f->next++];
    if (!datum_is_integer(given) || datum_as_float(given) > WIDTH_MAX || datum_as_float(given) < -WIDTH_MAX)
        return false;
    *count = (int)given->integer;
    return true;
}

static void read_flags(struct formatter *f, struct print_style *style)
{
    for (; f->at < f->end && *f->at && strchr("#0+- ", *f->at); f->at++) {
        style->sharp |= *f->at == '#';
        style->zero |= *f->at == '0';
        style->plus |= *f->at == '+';
        style->minus |= *f->at == '-';
        style->space |= *f->at == ' ';
    }
}

static void read_width(struct formatter *f, struct print_style *style)
{
    read_index(f);
    if (!takes(f, '*')) {
        style->width = read_count(&f->at, f->end);
        f->has_bad_index |= f->just_had_index && style->width >= 0;
    } else if (take_count(f, &style->width)) {
        style->minus |= style->width < 0;
        style->width = abs(style->width);
    } else {
        buf_add_text(f->out, "%!(BADWIDTH)");
    }
    style->zero &= !style->minus;
}

static void read_precision(struct formatter *f, struct print_style *style)
{
    if (f->end - f->at < 2 || !takes(f, '.'))
        return;
    f->has_bad_index |= f->just_had_index;
    read_index(f);
    if (!takes(f, '*')) {
        int count = read_count(&f->at, f->end);
        style->precision = MAX(count, 0);
    } else if (!take_count(f, &style->precision) || style->precision < 0) {
        style->precision = -1;
        buf_add_text(f->out, "%!(BADPREC)");
    }
}

static void print_directive(struct render *r, struct formatter *f)
{
    struct print_style style = plain;
    f->has_bad_index = false;
    read_flags(f, &style);
    read_width(f, &style);
    read_precision(f, &style);
    if (!f->just_had_index)
        read_index(f);
    if (f->at == f->end) {
        buf_add_text(f->out, "%!(NOVERB)");
        return;
    }
    uint32_t verb = 0;
    size_t size = utf8_decode(f->at, (size_t)(f->end - f->at), &verb);
    verb = size > 0 ? verb : UTF8_REPLACEMENT;
    f->at += MAX(size, 1);
    if (verb == '%') {
        buf_add_char(f->out, '%');
    } else if (f->has_bad_index || f->next >= f->args.count) {
        start_complaint(verb, f->out);
        buf_add_text(f->out, f->has_bad_index ? "(BADINDEX)" : "(MISSING)");
    } else {
        if (verb == 'v') {
            style.as_source = style.sharp;
            style.names_fields = style.plus;
            style.sharp = style.plus = false;
        }
        print_with_verb(r, f->args.at[f->next++], verb, &style, f->out);
    }
}

static void print_extra(struct render *r, const struct formatter *f)
{
    for (size_t i = f->next; i < f->args.count && !r->failed; i++) {
        buf_add_text(f->out, i == f->next ? "%!(EXTRA " : ", ");
        if (!datum_is_nil(f->args.at[i]))
            buf_printf(f->out, "%s=", datum_type_name(f->args.at[i]));
        print_datum(r, f->args.at[i], f->out);
    }
    buf_add_char(f->out, ')');
}

bool print_format(struct render *r, const struct datum *format, struct args args, struct buf *out)
{
    struct formatter f = {format->text, format->text + format->len, args, .out = out};
    while (f.at < f.end && render_spend(r, 4) && render_allows(r, out->len)) {
        const char *percent = memchr(f.at, '%', (size_t)(f.end - f.at));
        buf_add(out, f.at, (size_t)((percent ? percent : f.end) - f.at));
        f.at = percent ? percent + 1 : f.end;
        if (percent)
            print_directive(r, &f);
    }
    if (!f.is_reordered && f.next < args.count)
        print_extra(r, &f);
    return !r->failed;
}
