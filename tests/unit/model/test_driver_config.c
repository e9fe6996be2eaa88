#include "base/json.h"
#include "model/capabilities.h"
#include "model/driver_config.h"
#include "unit/unit.h"

#include <string.h>

DEFINE_CLEAR(clear_docker_config, struct docker_config, type_docker_config)
DEFINE_CLEAR(clear_plugins, struct plugins_config, type_plugins_config)

/* Single quotes stand for double ones. */
static struct value parse(const char *text)
{
    AUTO(free_text) char *json = text_dup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    struct value value = {0};
    assert_int_equal(json_decode(&type_value, json, strlen(json), 0, &value, NULL), 0);
    return value;
}

static void note(void *context, const char *key, const char *message)
{
    buf_printf(context, "[%s] %s\n", text_or_empty(key), message);
}

TEST(validation_names_every_mistake_and_its_key)
{
    static const char *const cases[][3] = {
        {"raw_exec", "{'command':'a','args':[1,true]}", ""},
        {"raw_exec", "null", "[] config needs \"command\"\n"},
        {"exec", "{'command':'a','arg':[],'zzz':1}",
         "[arg] config has an unknown key \"arg\"; did you mean \"args\"?\n[zzz] config has an unknown key "
         "\"zzz\"\n"},
        {"docker", "{'image':'${IMAGE}','privileged':'${meta.p}','port_map':[{'a':'${P}'}],'args':null}", ""},
        {"docker", "{'image':'a','args':'-v'}", "[args] config.args must be a list\n"},
        {"docker", "{'image':'a','port_map':[{'web':'x'}]}",
         "[port_map] config.port_map.web must be a whole number\n"},
        {"docker", "{'image':'a','mount':[{},{'sorce':'a'}]}",
         "[mount] config.mount[1] has an unknown key \"sorce\"; did you mean \"source\"?\n"},
        {"docker", "{'image':'a','devices':[{}]}", "[devices] config.devices[0] needs \"host_path\"\n"},
        {"java", "{'anything':1}", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(value_clear) struct value config = parse(cases[i][1]);
        AUTO(buf_clear) struct buf problems = {0};
        driver_config_check(cases[i][0], &config, note, &problems);
        assert_string_equal(buf_text(&problems), cases[i][2]);
    }
}

TEST(blocks_and_bare_objects_decode_alike)
{
    AUTO(value_clear)
    struct value blocks = parse("{'image':'a','labels':[{'a':1},{'b':'2'}],'auth':[{'username':'u'}],'mount':"
                                "[{'target':'/t'}],'tty':'true'}");
    AUTO(value_clear)
    struct value bare = parse(
        "{'image':'a','labels':{'a':'1','b':2},'auth':{'username':'u'},'mount':{'target':'/t'},'tty':true}");
    AUTO(clear_docker_config) struct docker_config first = {0};
    AUTO(clear_docker_config) struct docker_config second = {0};
    assert_int_equal(driver_config_decode(&type_docker_config, &blocks, &first, NULL), 0);
    assert_int_equal(driver_config_decode(&type_docker_config, &bare, &second, NULL), 0);
    assert_true(type_equal(&type_docker_config, &first, &second));
    assert_string_equal(strmap_get(&first.labels, "b"), "2");
    assert_string_equal(first.mount.items[0].type, "volume");
    assert_int_equal(first.image_pull_timeout, 5 * MINUTE);
}

TEST(a_name_left_unexpanded_does_not_fit_a_number)
{
    AUTO(value_clear) struct value config = parse("{'image':'a','shm_size':'${SIZE}'}");
    struct docker_config decoded = {0};
    struct error err;
    assert_int_equal(driver_config_decode(&type_docker_config, &config, &decoded, &err), -1);
    assert_string_equal(err.message, "config.shm_size must be a whole number");
}

static void note_problem(void *problems, const char *setting, const char *problem)
{
    buf_printf(problems, "%s %s\n", setting, problem);
}

TEST(plugins_have_nomads_defaults_and_take_the_older_options)
{
    AUTO(clear_plugins) struct plugins_config plugins = {0};
    plugins_config_init(&plugins);
    assert_true(!plugins.raw_exec.enabled && plugins.docker.gc.image &&
                plugins.docker.gc.dangling_containers.enabled);
    assert_int_equal(plugins.docker.gc.image_delay, 3 * MINUTE);
    AUTO(buf_clear) struct buf problems = {0};
    const struct setting_check check = {note_problem, &problems};
    plugins_config_check(&plugins, &check);
    assert_int_equal(problems.len, 0);

    AUTO(strmap_clear) struct strmap options = {0};
    strmap_set(&options, "driver.raw_exec.enable", "1");
    strmap_set(&options, "docker.caps.allowlist", "CHOWN, NET_RAV");
    plugins_config_apply_options(&plugins, &options, &check);
    assert_true(plugins.raw_exec.enabled && problems.len == 0);
    plugins_config_check(&plugins, &check);
    assert_contains(buf_text(&problems), "did you mean \"net_raw\"");
}

TEST(capabilities_are_the_allowed_defaults_less_drops_plus_adds)
{
    static const char *const cases[][4] = {
        {"chown,kill,net_raw", "", "", "CHOWN,KILL"},
        {"all", "CAP_NET_RAW,kill", "ALL", "KILL,NET_RAW"},
        {"chown,kill", "", "chown", "KILL"},
        {"chown", "all", "", NULL},
        {"chown", "kill", "", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct strlist lists[4] = {0};
        for (size_t part = 0; part < 3; part++)
            strlist_split(&lists[part], cases[i][part], ',');
        uint64_t set = 0;
        assert_int_equal(
            capabilities_resolve(capabilities_default(), &lists[0], &lists[1], &lists[2], &set, NULL),
            cases[i][3] ? 0 : -1);
        capabilities_name(set, &lists[3]);
        AUTO(free_text) char *names = strlist_join(&lists[3], ",");
        assert_string_equal(names, text_or_empty(cases[i][3]));
        for (size_t part = 0; part < ARRAY_LEN(lists); part++)
            strlist_clear(&lists[part]);
    }
}
