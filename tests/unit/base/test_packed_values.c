#include "unit/unit.h"

#include "base/json.h"
#include "base/record.h"

#include <string.h>

struct holder {
    struct record record;
    struct value value;
};

static const struct field holder_fields[] = {
    {"Value", NULL, &type_value, offsetof(struct holder, value)},
    {0},
};
static const struct type type_holder = STRUCT_TYPE(struct holder, holder_fields);

TEST(a_packed_value_outlives_its_original)
{
    const char *text = "{\"Value\":{\"a\":[1,\"two\",{\"b\":null,\"c\":[]}],\"d\":true,\"e\":0.5}}";
    struct holder *loose = record_new(&type_holder);
    assert_int_equal(json_decode(&type_holder, text, strlen(text), 0, loose, NULL), 0);
    AUTO(unref_record) const struct holder *packed = record_pack(loose);
    record_unref(loose);
    AUTO(free_text) char *written = json_encode_text(&type_holder, packed, 0);
    assert_string_equal(written, text);
}
