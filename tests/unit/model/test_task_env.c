#include "unit/unit.h"

#include "base/json.h"
#include "model/job.h"
#include "model/node.h"
#include "model/task_env.h"

#include <string.h>

static void decode(const struct type *type, const char *text, void *value)
{
    assert_int_equal(json_decode(type, text, strlen(text), 0, value, NULL), 0);
}

static struct task_env example(void)
{
    struct job *job = record_new(&type_job);
    decode(&type_job,
           "{\"ID\": \"j\", \"TaskGroups\": [{\"Name\": \"g\", \"Tasks\": [{\"Name\": \"web\", \"Env\": {"
           "\"a.b\": \"dotted\", \"HOME\": \"${HOME}/mine\", \"LOOP\": \"${LOOP}\", \"BOTH\": \"job\"}}]}]}",
           job);
    job_canonicalize(job);
    AUTO(unref_record) struct allocation *allocation = record_new(&type_allocation);
    allocation->job = job;
    allocation->name = text_dup("j.g[7]");
    allocation->task_group = text_dup("g");
    vec_push(&allocation->resources.shared.ports,
             (struct allocated_port){text_dup("a-b"), 2000, -1, text_dup("fd00::1")});

    AUTO(strmap_clear) struct strmap host = {0};
    AUTO(strmap_clear) struct strmap extra = {0};
    strmap_set(&host, "HOME", "/root");
    strmap_set(&host, "NOMAD_ALLOC_INDEX", "the agent's");
    strmap_set(&extra, "BOTH", "template");
    return task_env_build(&(struct task_env_input){allocation, NULL, job->groups.items[0].tasks.items,
                                                   .host_variables = &host, .extra_variables = &extra});
}

TEST(known_names_are_replaced_once_and_the_rest_is_kept)
{
    static const char *const cases[][2] = {
        {"${NOMAD_ADDR_a-b} ${NOMAD_IP_a_b} ${NOMAD_PORT_a_b}", "[fd00::1]:2000 fd00::1 2000"},
        {"${NOMAD_ALLOC_INDEX} ${HOME} ${BOTH}", "7 /root/mine template"},
        {"${env[\"a.b\"]} ${ a.b }", "dotted dotted"},
        {"${LOOP}", "${LOOP}"},
        {"${nope} ${} ${env[\"]} $HOME ${x:-${BOTH}} ${", "${nope} ${} ${env[\"]} $HOME ${x:-template} ${"},
    };
    AUTO(task_env_clear) struct task_env env = example();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text) char *expanded = task_env_expand(&env, cases[i][0]);
        assert_string_equal(expanded, cases[i][1]);
    }
}

TEST(a_drivers_configuration_may_not_name_the_unknown)
{
    AUTO(task_env_clear) struct task_env env = example();
    AUTO(value_clear) struct value good = {0};
    AUTO(value_clear) struct value bad = {0};
    decode(&type_value, "{\"labels\": [{\"${BOTH}\": \"$${HOME}\", \"b\": 1}]}", &good);
    decode(&type_value, "{\"args\": [\"${NOMAD_PORT_typo}\"]}", &bad);

    struct error err;
    assert_int_equal(task_env_expand_value(&env, &good, &err), 0);
    AUTO(free_text) char *text = json_encode_text(&type_value, &good, 0);
    assert_string_equal(text, "{\"labels\":[{\"b\":1,\"template\":\"${HOME}\"}]}");
    assert_int_equal(task_env_expand_value(&env, &bad, &err), -1);
    assert_contains(err.message, "args");
    assert_contains(err.message, "NOMAD_PORT_typo");
    assert_contains(err.message, "\"$$${\"");
}
