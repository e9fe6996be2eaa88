/* Defaults, the in-place test and the diff. Agreement with the real Nomad is tested end to end. */
#include "unit/unit.h"

#include "base/json.h"
#include "model/job_diff.h"
#include "model/job_parse.h"

#include <string.h>

/* A comment such as #task marks where a test may put something. */
static const char base[] =
    "job \"shop\" {\n#job\n"
    "group \"web\" {\n#group\n"
    "network {\n#network\nport \"http\" {}\nport \"admin\" {}\n}\n"
    "service {\n#service\nport = \"http\"\n"
    "check {\n#check\ntype = \"http\"\npath = \"/\"\ninterval = \"5s\"\ntimeout = \"1s\"\n}\n}\n"
    "task \"app\" {\n#task\ndriver = \"raw_exec\"\nconfig {\ncommand = \"app\"\n}\n}\n"
    "#end\n}\n}\n";

/* The arguments are pairs of a text in `base` and its replacement. */
#define JOB(...) edited_job((const char *[]){__VA_ARGS__, NULL})

static struct job *edited_job(const char *const *edits)
{
    AUTO(free_text) char *text = text_dup(base);
    for (; *edits; edits += 2) {
        const char *at = strstr(text, edits[0]);
        assert_non_null(at);
        text_replace(&text, text_format("%.*s%s%s", (int)(at - text), text, edits[1], at + strlen(edits[0])));
    }
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct job *job = job_parse(&(struct source){"j", text, strlen(text)}, &(struct job_parse_options){0},
                                NULL, &diagnostics);
    if (!job)
        fail_msg("%s", diagnostics.items[0].message);
    job_canonicalize(job);
    return job;
}

static const struct task_group *group_of(const struct job *job)
{
    return job_find_group(job, "web");
}

TEST(policies_are_inherited_field_by_field_and_zero_counts_as_given)
{
    AUTO(unref_record)
    struct job *job =
        JOB("#job", "update {\ncanary = 2\nmax_parallel = 3\n}\nreschedule {\ndelay = \"7s\"\n}", "#group",
            "update {\nmax_parallel = 0\n}\nrestart {\nattempts = 9\ndelay = \"1s\"\n}", "#task",
            "restart {\nattempts = 0\n}");
    const struct task_group *group = group_of(job);
    assert_int_equal(group->update->canary, 2);
    assert_int_equal(group->update->max_parallel, 0);
    assert_int_equal(group->update->healthy_deadline, 5 * MINUTE);
    assert_int_equal(group->reschedule->delay, 7 * SECOND);
    assert_true(group->reschedule->unlimited);
    const struct restart_policy *restart = group_find_task(group, "app")->restart;
    assert_int_equal(restart->attempts, 0);
    assert_int_equal(restart->delay, SECOND);
    assert_int_equal(restart->interval, 30 * MINUTE);
}

TEST(a_batch_job_has_its_own_defaults)
{
    AUTO(unref_record) struct job *job = JOB("#job", "type = \"batch\"");
    assert_int_equal(group_of(job)->restart->attempts, 3);
    assert_int_equal(group_of(job)->reschedule->attempts, 1);
    assert_null(group_of(job)->update);
    assert_null(group_of(job)->migrate);
}

TEST(services_get_names_and_hand_their_settings_to_checks)
{
    AUTO(unref_record)
    struct job *job = JOB(
        "#service", "on_update = \"ignore\"\ntask = \"app\"\ncheck_restart {\nlimit = 3\ngrace = \"9s\"\n}",
        "#check", "check_restart {\ngrace = \"0s\"\n}", "#task",
        "service {}\nservice {\nname = \"${TASK}-${BASE}\"\n}");
    const struct service *service = group_of(job)->services.items;
    const struct service_check *check = service->checks.items;
    assert_string_equal(service->name, "shop-web");
    assert_string_equal(check->name, "service: \"shop-web\" check");
    assert_string_equal(check->task_name, "app");
    assert_int_equal(check->on_update, ON_UPDATE_IGNORE);
    assert_int_equal(check->check_restart->limit, 3);
    assert_int_equal(check->check_restart->grace, 0);
    const struct service *of_task = group_of(job)->tasks.items->services.items;
    assert_string_equal(of_task[0].name, "shop-web-app");
    assert_string_equal(of_task[1].name, "app-shop-web-app");
}

#define MESH                                                                                               \
    "#network", "mode = \"bridge\"", "#service", "connect {\nsidecar_service {\n#sidecar\n}\n}", "#check", \
        "expose = true"

TEST(a_sidecar_gets_a_task_a_port_and_its_exposed_paths)
{
    AUTO(unref_record) struct job *job = JOB(MESH, "port = \"http\"", "port = 80");
    const struct task_group *group = group_of(job);
    const struct task *proxy = group_find_task(group, "connect-proxy-shop-web");
    assert_string_equal(proxy->driver, "muster-proxy");
    assert_true(task_is_sidecar(proxy));
    assert_int_equal(networks_find_port(&group->networks, "connect-proxy-shop-web")->to, -1);
    const struct expose_paths *paths = &service_sidecar(group->services.items)->proxy->expose->paths;
    assert_int_equal(paths->len, 1);
    assert_int_equal(paths->items->local_path_port, 80);
    assert_string_equal(paths->items->listener_port, group->services.items->checks.items->port_label);
    assert_non_null(networks_find_port(&group->networks, paths->items->listener_port));
}

TEST(a_job_is_unchanged_by_being_stored_or_shown_and_submitted_again)
{
    AUTO(unref_record)
    struct job *job = JOB(MESH, "#job", "update {\nmax_parallel = 0\n}", "#group", "count = 0");
    for (unsigned flags = 0; flags <= JSON_INTERNAL; flags++) {
        AUTO(free_text) char *text = json_encode_text(&type_job, job, flags);
        AUTO(unref_record) struct job *again = record_new(&type_job);
        assert_int_equal(json_decode(&type_job, text, strlen(text), flags, again, NULL), 0);
        job_canonicalize(again);
        again->version = 7;
        assert_true(job_equal(job, again));
    }
}

TEST(a_group_needs_the_peak_of_its_phases)
{
    AUTO(unref_record)
    struct job *job = JOB(
        "#end",
        "task \"setup\" {\nlifecycle {\nhook = \"prestart\"\n}\nresources {\ncpu = 500\nmemory = 10\n}\n}\n"
        "task \"shipper\" {\nlifecycle {\nhook = \"prestart\"\nsidecar = true\n}\nresources {\ncpu = "
        "7\nmemory = 20\nmemory_max = 50\n}\n}");
    struct group_needs needs = group_needs(group_of(job));
    assert_int_equal(needs.cpu, 507);
    assert_int_equal(needs.memory_mb, 320);
    assert_int_equal(needs.memory_max_mb, 350);
    assert_int_equal(needs.disk_mb, 300);
}

static void assert_change(struct job *one, struct job *other, bool destructive, const char *what)
{
    if (job_equal(one, other) || job_change_is_destructive(one, other, "web") != destructive ||
        job_change_is_destructive(other, one, "web") != destructive)
        fail_msg("%s should be %s", what, destructive ? "destructive" : "in place");
    record_unref(one);
    record_unref(other);
}

TEST(only_what_a_process_depends_on_is_destructive)
{
    static const struct {
        const char *from, *to;
        bool destructive;
    } edits[] = {
        {"#service", "tags = [\"a\"]", false},
        {"#service", "name = \"other\"", false},
        {"#service", "meta {\na = 1\n}", false},
        {"port = \"http\"", "port = \"admin\"", false},
        {"\"5s\"", "\"6s\"", false},
        {"\"/\"", "\"/health\"", false},
        {"#check", "check_restart {\nlimit = 1\n}", false},
        {"#task", "service {}", false},
        {"#task", "kill_timeout = \"9s\"\nshutdown_delay = \"1s\"", false},
        {"#task", "logs {\nmax_files = 2\n}", false},
        {"#group", "count = 5\nrestart {\nattempts = 1\n}", false},
        {"#job", "constraint {\ndistinct_hosts = true\n}", false},
        {"port \"http\" {}\nport \"admin\" {}", "port \"admin\" {}\nport \"http\" {}", false},
        {"command = \"app\"", "command = \"other\"", true},
        {"task \"app\"", "task \"other\"", true},
        {"#task", "env {\na = 1\n}", true},
        {"#task", "user = \"u\"", true},
        {"#task", "resources {\nmemory = 64\n}", true},
        {"#task", "logs {\ndisabled = true\n}", true},
        {"#task", "template {\ndata = \"a\"\n}", true},
        {"#job", "meta {\na = 1\n}", true},
        {"#job", "affinity {\nattribute = \"a\"\n}", true},
        {"#group", "ephemeral_disk {\nsize = 500\n}", true},
        {"#network", "port \"more\" {}", true},
        {"port \"admin\" {}", "port \"admin\" {\nto = 80\n}", true},
        {"#end", "task \"second\" {}", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(edits); i++)
        assert_change(JOB("#end", ""), JOB(edits[i].from, edits[i].to), edits[i].destructive, edits[i].to);

    assert_change(JOB("#task", "meta {\na = 1\n}"),
                  JOB("#task", "meta {\na = 1\n}", "#job", "meta {\na = 2\n}"), false,
                  "meta that the task overrides");
    assert_change(JOB(MESH), JOB(MESH, "\"/\"", "\"/health\"", "#sidecar", "tags = [\"a\"]"), false,
                  "an exposed check");
    assert_change(JOB(MESH), JOB(MESH, "#sidecar", "proxy {\nupstreams {\nlocal_bind_port = 1\n}\n}"), true,
                  "an upstream");
}

TEST(a_diff_has_nomads_shape)
{
    AUTO(unref_record) struct job *before = JOB("#service", "tags = [\"a\", \"b\"]");
    AUTO(unref_record)
    struct job *after =
        JOB("#service", "tags = [\"b\", \"c\"]", "#group", "count = 2", "#task", "env {\nk = 1\n}");
    AUTO(job_diff_clear) struct job_diff diff = {0};
    job_diff(before, after, false, &diff);
    job_diff_annotate(&diff);
    AUTO(free_text) char *text = json_encode_text(&type_job_diff, &diff, JSON_INTERNAL);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(
        text,
        "{'Type':'Edited','ID':'shop','TaskGroups':[{'Type':'Edited','Name':'web',"
        "'Fields':[{'Type':'Edited','Name':'Count','Old':'1','New':'2','Annotations':['forces create']}],"
        "'Objects':[{'Type':'Edited','Name':'Service','Objects':[{'Type':'Edited','Name':'Tags',"
        "'Fields':[{'Type':'Added','Name':'Tags','New':'c'},{'Type':'Deleted','Name':'Tags','Old':'a'}]}]}],"
        "'Tasks':[{'Type':'Edited','Name':'app','Fields':[{'Type':'Added','Name':'Env[k]','New':'1'}],"
        "'Annotations':['forces create/destroy update']}]}]}");
}
