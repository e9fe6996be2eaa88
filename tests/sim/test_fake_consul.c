#include "base/file.h"
#include "base/json.h"
#include "sim/fake_consul.h"
#include "unit/unit.h"

/* Objects need only contain what is expected, and null stands for "absent". */
static bool holds(const struct value *expected, const struct value *found)
{
    if (!found || expected->kind != VALUE_OBJECT)
        return found ? value_equal(expected, found) : expected->kind == VALUE_NULL;
    vec_each (member, &expected->object)
        if (!holds(&member->value, value_get(found, member->key)))
            return false;
    return found->kind == VALUE_OBJECT;
}

static void play(struct fake_consul *consul, const char *name, const struct value *step)
{
    AUTO(strlist_clear) struct strlist words = {0};
    strlist_split(&words, value_get_string(step, "do"), ' ');
    AUTO(free_text) char *target = text_format("/v1/agent/%s", words.items[1]);
    const struct value *sent = value_get(step, "body"), *status = value_get(step, "status");
    AUTO(free_text) char *body = sent ? json_encode_text(&type_value, sent, 0) : NULL;

    AUTO(buf_clear) struct buf reply = {0};
    int answered = fake_consul_request(consul, words.items[0], target, text_or_empty(body), &reply);
    AUTO(value_clear) struct value found = {0};
    json_decode(&type_value, buf_text(&reply), reply.len, 0, &found, NULL);
    const struct value *expected = value_get(step, "expect");
    if (answered != (status ? status->integer : 200) || (expected && !holds(expected, &found)))
        fail_msg("%s: %s gave %d %s", name, target, answered, buf_text(&reply));
}

TEST(the_fake_keeps_the_contract_of_real_consul)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(value_clear) struct value cases = {0};
    assert_int_equal(file_read("tests/sim/consul_contract.json", 1 << 20, &text, NULL), 0);
    assert_int_equal(json_decode(&type_value, text.data, text.len, 0, &cases, NULL), 0);
    assert_true(cases.object.len > 0);
    vec_each (each, &cases.object) {
        struct fake_consul consul = {0};
        vec_each (step, &each->value.list)
            play(&consul, each->key, step);
        registration_list_clear(&consul.entries);
    }
}
