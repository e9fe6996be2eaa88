/* Lists of records: namespaces, prefixes, filters and pages. */
#include "api/nomad/reading.h"

#include "api/nomad/access.h"
#include "lang/filter/filter.h"

#include <inttypes.h>
#include <string.h>

static const char *namespace_of(const struct list_kind *kind, const void *record)
{
    return pointer_target((const char *)record + kind->namespace_offset);
}

static bool is_wanted(const struct reading *reading, const struct list_kind *kind, const void *record)
{
    return request_may_see(reading->request, kind->table, record) &&
           (!kind->wanted || kind->wanted(reading, record));
}

static void write_item(struct reading *reading, const struct list_kind *kind, const void *record)
{
    if (kind->write)
        kind->write(reading, record);
    else
        json_write(reading->json, kind->table->type, record);
}

void reading_list_of(struct reading *reading, const struct list_kind *kind, struct cursor cursor)
{
    json_begin_array(reading->json);
    for (const void *record; (record = cursor_next(&cursor));)
        if (is_wanted(reading, kind, record))
            write_item(reading, kind, record);
    json_end_array(reading->json);
}

/* A key is an ID, or a namespace and an ID; and a token is the key of the next page's first record. No
 * namespace has a dot in its name. */
static char *token_of(struct key key)
{
    return key.count == 1 ? text_dup(key.parts[0]) : text_format("%s.%s", key.parts[0], key.parts[1]);
}

static void seek_token(struct cursor *cursor, const char *token, bool has_namespace)
{
    AUTO(free_text) char *first = text_dup(token);
    char *dot = has_namespace ? strchr(first, '.') : NULL;
    if (dot)
        *dot = '\0';
    cursor_seek(cursor, dot ? KEY(first, dot + 1) : KEY(first));
}

static struct cursor start_of_page(struct reading *reading, const struct list_kind *kind, const char *prefix)
{
    struct cursor all = reading_find(reading, kind->table, BY_KEY, NO_KEY);
    const void *first = cursor_first(all);
    bool keyed_by_namespace = first && kind->table->keys[BY_KEY](first).count > 1;

    struct cursor cursor = all;
    if (!keyed_by_namespace)
        cursor = state_find_prefix(reading->state, kind->table, BY_KEY, KEY(prefix));
    else if (!text_equal(reading->namespace, "*"))
        cursor = state_find_prefix(reading->state, kind->table, BY_KEY, KEY(reading->namespace, prefix));
    const char *token = http_query(reading->request, "next_token");
    if (!text_is_empty(token))
        seek_token(&cursor, token, keyed_by_namespace);
    return cursor;
}

/* A filter sees the entry as the list would show it, so its selectors are the names in the answer. */
static bool passes_filter(const struct reading *reading, const struct list_kind *kind,
                          const struct filter *filter, const void *record)
{
    if (!filter)
        return true;
    AUTO(buf_clear) struct buf text = {0};
    struct reading aside = *reading;
    aside.json = &(struct json_writer){.out = &text};
    write_item(&aside, kind, record);
    AUTO(value_clear) struct value shown = {0};
    return json_decode(&type_value, text.data, text.len, 0, &shown, NULL) == 0 &&
           filter_matches(filter, &shown);
}

static bool is_in_scope(const struct reading *reading, const struct list_kind *kind, const char *prefix,
                        const void *record)
{
    struct key key = kind->table->keys[BY_KEY](record);
    return text_starts_with(key.parts[key.count - 1], prefix) && is_wanted(reading, kind, record) &&
           (kind->namespace_offset == 0 || text_equal(reading->namespace, "*") ||
            text_equal(namespace_of(kind, record), reading->namespace));
}

struct page {
    const struct list_kind *kind;
    const struct filter *filter;
    const char *prefix;
    uint64_t size, count; /* A size of 0 takes all. */
};

/* False if the record belongs to the next page. */
static bool add_to_page(struct reading *reading, struct page *page, const void *record)
{
    if (!passes_filter(reading, page->kind, page->filter, record))
        return true;
    if (page->size > 0 && page->count++ == page->size)
        return false;
    write_item(reading, page->kind, record);
    return true;
}

static void list_by_key(struct reading *reading, struct page *page)
{
    const struct list_kind *kind = page->kind;
    struct cursor cursor = start_of_page(reading, kind, page->prefix);
    for (const void *record; !reading->next_token && (record = cursor_next(&cursor));)
        if (is_in_scope(reading, kind, page->prefix, record) && !add_to_page(reading, page, record))
            reading->next_token = token_of(kind->table->keys[BY_KEY](record));
}

/* A record's place in the order of creation. Its token is "<index>.<ID>", as in Nomad. */
struct birth {
    uint64_t index;
    const char *id;
    const struct record *record;
};

static int compare_births(const void *first, const void *second)
{
    const struct birth *a = first, *b = second;
    return a->index != b->index ? COMPARE(a->index, b->index) : strcmp(a->id, b->id);
}

static void list_by_creation(struct reading *reading, struct page *page)
{
    const struct list_kind *kind = page->kind;
    const char *token = text_or_empty(http_query(reading->request, "next_token"));
    const char *dot = strchr(token, '.');
    struct birth start = {strtoull(token, NULL, 10), dot ? dot + 1 : ""};
    int direction = http_query_flag(reading->request, "reverse") ? -1 : 1;

    reading_find(reading, kind->table, BY_KEY, NO_KEY);
    AUTO(free_vec) VEC(struct birth) found = {0};
    cursor_each (record, struct record,
                 state_find_prefix(reading->state, kind->table, BY_KEY, KEY(page->prefix))) {
        struct birth birth = {record->create_index, kind->table->keys[BY_KEY](record).parts[0], record};
        if (is_in_scope(reading, kind, page->prefix, record) &&
            (!*token || COMPARE(compare_births(&birth, &start), 0) != -direction))
            vec_push(&found, birth);
    }
    vec_sort(&found, compare_births);
    for (size_t i = 0; !reading->next_token && i < found.len; i++) {
        const struct birth *birth = &found.items[direction > 0 ? i : found.len - 1 - i];
        if (!add_to_page(reading, page, birth->record))
            reading->next_token = text_format("%" PRIu64 ".%s", birth->index, birth->id);
    }
}

int reading_list(struct reading *reading, const struct list_kind *kind, struct error *err)
{
    struct page page = {kind, .prefix = text_or_empty(http_query(reading->request, "prefix"))};
    if (http_query_as(reading->request, "per_page", &type_uint, &page.size, err) < 0)
        return -1;
    const char *expression = http_query(reading->request, "filter");
    AUTO(free_filter)
    struct filter *filter = text_is_empty(expression) ? NULL : filter_compile(expression, &type_value, err);
    if (!filter && !text_is_empty(expression))
        return error_wrap(err, "failed to read filter expression");
    page.filter = filter;

    json_begin_array(reading->json);
    (kind->by_creation ? list_by_creation : list_by_key)(reading, &page);
    json_end_array(reading->json);
    return 0;
}
