#include "state/table.h"

#include "base/encoding.h"

enum {
    USUAL_KEY_BYTES = 55
};

int key_compare(struct key a, struct key b)
{
    for (size_t i = 0; i < MAX(a.count, b.count); i++) {
        int order = text_compare(a.parts[i], b.parts[i]);
        if (order != 0)
            return order;
    }
    return COMPARE(a.number, b.number);
}

void table_key_text(const struct table *table, struct key key, struct buf *out)
{
    buf_reserve(out, USUAL_KEY_BYTES);
    buf_add_text(out, table->name);
    for (size_t i = 0; i < key.count; i++) {
        buf_add_char(out, '/');
        buf_add_url_escaped(out, key.parts[i]);
    }
    if (key.number != 0) {
        buf_add_char(out, '#');
        buf_add_uint(out, key.number);
    }
}
