#include "base/json.h"
#include "model/allocation.h"
#include "model/driver_config.h"
#include "model/job_parse.h"
#include "model/node.h"
#include "model/registration_mark.h"
#include "model/registration_wanted.h"
#include "unit/unit.h"

#include <string.h>

/* An allocation whose port "http" is 10.0.0.1:20000, mapped to 80, and whose tasks all run. */
struct scene {
    struct allocation *allocation;
    struct allocation_view view;
    struct wanted_entries wanted;
};

static struct task_env environment(void *context, const struct task *task)
{
    static const struct node node = {0};
    return task_env_build(&(struct task_env_input){.allocation = context, .node = &node, .task = task});
}

static struct scene scene_of(const char *group)
{
    AUTO(free_text) char *text = text_format("job \"j\" {\ngroup \"g\" {\n%s\n}\n}\n", group);
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct job *job = job_parse(&(struct source){"j", text, strlen(text)}, &(struct job_parse_options){0},
                                NULL, &diagnostics);
    assert_non_null(job);
    job_canonicalize(job);

    struct allocation *allocation = record_new(&type_allocation);
    allocation->job = job;
    allocation->id = text_dup("0A1b2c3d-0000");
    allocation->name = text_dup("j.g[0]");
    allocation->node_id = text_dup("node");
    allocation->task_group = text_dup("g");
    *vec_add(&allocation->resources.shared.ports) =
        (struct allocated_port){text_dup("http"), 20000, 80, text_dup("10.0.0.1")};
    *vec_add(&allocation->resources.shared.ports) =
        (struct allocated_port){text_dup("connect-proxy-web"), 21000, -1, text_dup("10.0.0.1")};

    struct scene scene = {
        allocation, {allocation, .network_ready = true, .environment = environment, .context = allocation}};
    vec_each (task, &job->groups.items[0].tasks)
        vec_push(&scene.view.tasks, (struct task_view){task, .running = true, .started_at = SECOND});
    return scene;
}

static void scene_clear(struct scene *scene)
{
    wanted_entries_clear(&scene->wanted);
    vec_clear(&scene->view.tasks);
    record_unref(scene->allocation);
}

/* The first entry, or NULL. */
static const struct registration *derive(struct scene *scene)
{
    wanted_entries_clear(&scene->wanted);
    registration_derive(&scene->view, &scene->wanted);
    return scene->wanted.entries.len ? &scene->wanted.entries.items[0].registration : NULL;
}

TEST(ids_never_change_between_releases)
{
    AUTO(free_text) char *id = registration_id("0A1b2c3d-0000", "web", "My-Web", "http", 0);
    assert_string_equal(id, "_muster-my-web-0a1b2c3d-a612fcfd1287c356");
    AUTO(free_text) char *check = registration_check_id("s", HEALTH_KIND_HTTP, "alive", 0);
    assert_string_equal(check, "s:http:b02effe74ed4c7ba");
    assert_true(registration_owns_check("s", check));
    assert_false(registration_owns_check("s", "s:mine"));
    assert_false(registration_owns_check("s", "_service_maintenance:s"));
}

TEST(addresses_follow_the_mode)
{
    static const struct {
        const char *settings;
        bool auto_advertise;
        const char *expected;
    } cases[] = {
        {"port = \"http\"", false, "10.0.0.1 20000"},
        {"port = \"http\"", true, "fd00::2 80"},
        {"port = \"http\"\naddress_mode = \"host\"", true, "10.0.0.1 20000"},
        {"port = \"mapped\"\naddress_mode = \"driver\"", false, "fd00::2 5678"},
        {"port = \"9001\"\naddress_mode = \"driver\"", false, "fd00::2 9001"},
        {"port = \"http\"\naddress_mode = \"alloc\"", false, "172.26.64.2 80"},
        {"port = \"http\"\naddress = \"a.example\"", true, "a.example 20000"},
        {"port = \"9001\"", false, " 9001"},
        {"", false, " 0"},
        {"port = \"nope\"", false, "neither a port's label nor a number"},
        {"port = \"70000\"", false, "not between 1 and 65535"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text) char *group = text_format("task \"t\" {\nservice {\n%s\n}\n}", cases[i].settings);
        AUTO(scene_clear) struct scene scene = scene_of(group);
        struct driver_network network = {"fd00::2", cases[i].auto_advertise};
        *map_put(&network.port_map, "mapped") = 5678;
        scene.view.tasks.items[0].network = &network;
        scene.view.address = "172.26.64.2";
        const struct registration *entry = derive(&scene);
        map_clear(&network.port_map);
        if (!entry) {
            assert_contains(scene.wanted.problems.items[0].message, cases[i].expected);
            continue;
        }
        AUTO(free_text) char *found = text_format("%s %d", text_or_empty(entry->address), (int)entry->port);
        assert_string_equal(found, cases[i].expected);
    }
}

TEST(a_groups_service_follows_its_main_tasks)
{
    AUTO(scene_clear)
    struct scene scene =
        scene_of("service {\nport = \"http\"\ncheck {\ntype = \"tcp\"\n}\n}\ntask \"a\" {}\ntask \"b\" {}");
    struct task_view *a = &scene.view.tasks.items[0], *b = a + 1;
    *a = (struct task_view){a->task};
    *b = (struct task_view){b->task};
    assert_non_null(derive(&scene));

    *a = (struct task_view){a->task, .running = true, .started_at = SECOND};
    derive(&scene);
    assert_false(scene.wanted.entries.items[0].roles.items[0].run_is_whole);
    *b = (struct task_view){b->task, .running = true, .started_at = 9 * SECOND};
    derive(&scene);
    assert_true(scene.wanted.entries.items[0].roles.items[0].run_is_whole);
    assert_int_equal(scene.wanted.entries.items[0].roles.items[0].run, 9 * SECOND);

    a->running = false;
    assert_non_null(derive(&scene));
    b->withdrawn = true;
    assert_null(derive(&scene));
}

TEST(promotion_changes_tags_and_meta_and_no_id)
{
    AUTO(scene_clear)
    struct scene scene = scene_of(
        "service {\ntags = [\"live\"]\ncanary_tags = [\"canary\"]\nmeta {\nv = \"1\"\n}\n}\ntask \"a\" {}");
    scene.view.canary = true;
    AUTO(registration_clear) struct registration canary = {0};
    type_copy(&type_registration, &canary, derive(&scene));
    assert_string_equal(canary.tags.items[0], "canary");
    assert_string_equal(strmap_get(&canary.meta, "v"), "1");

    scene.view.canary = false;
    const struct registration *promoted = derive(&scene);
    assert_string_equal(promoted->tags.items[0], "live");
    assert_string_equal(promoted->id, canary.id);
    assert_string_not_equal(registration_fingerprint(promoted), registration_fingerprint(&canary));
}

TEST(declarations_that_resolve_alike_keep_their_own_ids)
{
    AUTO(scene_clear)
    struct scene scene = scene_of(
        "task \"a\" {\nservice {\nname = \"a\"\nport = \"http\"\ncheck {\ntype = \"tcp\"\n}\n"
        "check {\ntype = \"tcp\"\n}\n}\nservice {\nname = \"${NOMAD_TASK_NAME}\"\nport = \"http\"\n}\n}");
    const struct registration *first = derive(&scene);
    assert_string_not_equal(first->id, scene.wanted.entries.items[1].registration.id);
    assert_string_not_equal(first->checks.items[0].id, first->checks.items[1].id);
}

TEST(a_sidecar_is_spelt_out_and_has_no_null)
{
    AUTO(scene_clear)
    struct scene scene = scene_of(
        "service {\nname = \"web\"\nport = \"http\"\ntags = [\"foo\"]\nconnect {\nsidecar_service {\n"
        "proxy {\nconfig {\nlist = [null, 1]\n}\n}\n}\n}\n}\ntask \"a\" {}");
    const struct registration *sidecar = derive(&scene)->sidecar;
    assert_string_equal(sidecar->tags.items[0], "foo");
    assert_true(registration_is_owned_by(sidecar, "node"));
    assert_false(registration_is_owned_by(sidecar, "nod"));
    assert_int_equal(sidecar->proxy->local_service_port, 80);
    AUTO(free_text) char *config = json_encode_text(&type_value, &sidecar->proxy->config, 0);
    assert_string_equal(config, "{\"bind_address\":\"0.0.0.0\",\"bind_port\":21000,\"list\":[1]}");
}
