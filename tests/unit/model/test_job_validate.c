#include "unit/unit.h"

#include "model/job_parse.h"

#include <string.h>

/* Errors, then warnings, as a user sees them. */
static char *judge(const char *text)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(free_job_origin) struct job_origin *origin = NULL;
    AUTO(unref_record)
    struct job *job = job_parse(&(struct source){"f", text, strlen(text)},
                                &(struct job_parse_options){.judges_remains = true}, &origin, &diagnostics);
    if (job) {
        job_canonicalize(job);
        int result = job_validate(job, origin, &diagnostics);
        assert_int_equal(result, diagnostics.errors ? -1 : 0);
    }
    struct buf out = {0};
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &out);
    diagnostics_render(&diagnostics, SEVERITY_WARNING, &out);
    return buf_take(&out);
}

/* In the parts, ";" is a line break, "'" a double quote, and "@" marks where the message must point. */
struct mistake {
    const char *job, *group, *task;
    const char *message; /* NULL for none. */
};

#define RUNS "driver = 'raw_exec';config {;command = 'x';};"
#define TIMES "interval = '5s';timeout = '1s';"
#define PORT "network {;port 'http' {};};"
#define CHECK(body) PORT "service {;port = 'http';check {;" TIMES body ";};}"

static void expect(const struct mistake *mistake)
{
    AUTO(free_text)
    char *marked =
        text_format("job 'j' {;%s;group 'g' {;%s;task 't' {;" RUNS "%s;};};};", text_or_empty(mistake->job),
                    text_or_empty(mistake->group), text_or_empty(mistake->task));
    AUTO(buf_clear) struct buf text = {0};
    size_t line = 0, column = 0;
    for (const char *at = marked; *at; at++) {
        if (*at == '@')
            span_position((struct span){&(struct source){"f", text.data, text.len}, (uint32_t)text.len},
                          &line, &column);
        else
            buf_add(&text, *at == ';' ? "\n" : *at == '\'' ? "\"" : at, 1);
    }
    AUTO(free_text) char *said = judge(text.data);
    if (!mistake->message) {
        assert_string_equal(said, "");
        return;
    }
    assert_contains(said, mistake->message);
    const char *start = strstr(said, mistake->message);
    while (start > said && start[-1] != '\n')
        start--;
    AUTO(free_text) char *place = text_format("f:%zu:%zu: ", line, column);
    if (!text_starts_with(start, place))
        fail_msg("expected %sin\n%s", place, said);
}

#define EXPECT_ALL(...)                                \
    static const struct mistake all[] = {__VA_ARGS__}; \
    for (size_t i = 0; i < ARRAY_LEN(all); i++)        \
    expect(&all[i])

TEST(a_misspelt_name_gets_a_suggestion)
{
    EXPECT_ALL({.group = "@servce {}", .message = "did you mean \"service\"?"},
               {.task = "resources {;@memroy = 1;}", .message = "did you mean \"memory\"?"},
               {"constraint {;attribute = 'a';operator = @'regex';value = 'b';}",
                .message = "did you mean \"regexp\"?"},
               {.group = PORT, .task = "service {;port = @'htpp';}", "did you mean \"http\"?"},
               {.group = "service {;task = @'tt';}", .message = "no task \"tt\""},
               {.group = "task 'u' {;driver = @'dokcer';}", .message = "did you mean \"docker\"?"},
               {.group = "task 'u' {;driver = 'docker';config {;image = 'i';@prots = [];};}",
                .message = "did you mean \"ports\"?"},
               {"type = @'srvice'", .message = "\"service\""});
}

TEST(contradictory_policies_are_refused_where_they_were_written)
{
    EXPECT_ALL(
        {"update {;healthy_deadline = @'20m';}", .message = "must be less than progress_deadline (10m0s)"},
        {"update {;auto_promote = @true;}", "update {;max_parallel = 1;}",
         .message = "auto_promote has nothing to promote"},
        {.group = "update {;min_healthy_time = @'5m';}", .message = "no instance could become healthy"},
        {"type = 'batch';@update {}", .message = "a batch job cannot have an update block"},
        {.task = "kill_timeout = @'11m'", .message = "longer than progress_deadline"},
        {.group = "restart {;attempts = 0;mode = @'delay';}", .message = "needs mode \"fail\""},
        {.task = "restart {;attempts = @500;}", .message = "do not fit in an interval of 30m0s"},
        {"reschedule {;attempts = @3;}", .message = "set unlimited = false"},
        {"reschedule {;attempts = @7;unlimited = false;interval = '10m';max_delay = '2m';}",
         .message = "beyond 10m0s"},
        {"reschedule {;attempts = 6;unlimited = false;interval = '10m';max_delay = '2m';}"},
        {.group = "count = @5;scaling {;max = 2;min = 1;}", .message = "count must be at most 2"});
}

TEST(names_and_paths_stay_inside_the_allocation)
{
    EXPECT_ALL({.group = "@task '..' {;" RUNS "}", .message = "the name of its directory"},
               {.group = "@task 'a/b' {;" RUNS "}", .message = "the name of its directory"},
               {.group = "@task 'alloc' {;" RUNS "}", .message = "rename the task"},
               {.group = "@task 'a\\nb' {;" RUNS "}", .message = "control character"},
               {"@group '../x' {;task 't' {;" RUNS "};}", .message = "lead out of a directory"},
               {"@task '.' {;" RUNS "}", .message = "the name of its directory"},
               {.task = "template {;data = 'x';destination = @'local/../../../x';}",
                .message = "leads out of the allocation"},
               {.task = "artifact {;source = 'x';destination = @'../../x';}",
                .message = "leads out of the allocation"});
}

TEST(services_clash_only_when_task_name_and_port_all_do)
{
    EXPECT_ALL(
        {.group = "network {;port 'a' {};port 'b' {};}",
         .task = "service {;name = 's';port = 'a';};service {;name = 's';port = 'b';}"},
        {.group = "task 'u' {;" RUNS "service {;name = '${NOMAD_TASK_NAME}';};}",
         .task = "service {;name = '${NOMAD_TASK_NAME}';}"},
        {.group = "service {;name = 's';}", .task = "service {;name = 's';}"},
        {.task = "service {;name = 's';};@service {;name = 's';tags = ['a'];}", .message = "declared twice"});
}

TEST(services_and_checks_follow_nomads_rules)
{
    EXPECT_ALL(
        {.group = "service {;name = @'a_b';}", .message = "must be a DNS label"},
        {.task = "service {;port = @80;}", .message = "needs address_mode = \"driver\""},
        {.task = "service {;port = 80;address_mode = 'driver';}"},
        {.group = "service {;@check {;type = 'tcp';" TIMES "};}", .message = "needs a port"},
        {.group = CHECK("type = @'ping'"), .message = "one of \"http\", \"tcp\""},
        {.group = CHECK("type = 'http';path = @'http://h/x'"), .message = "not a whole URL"},
        {.group = CHECK("type = 'HTTP';path = '/?next=http://h/x'")},
        {.group = PORT "service {;port = 'http';check {;type = 'tcp';interval = @10;timeout = '1s';};}",
         .message = "counts nanoseconds"},
        {.group = "service {;@check {;type = 'script';command = 'c';" TIMES "};}", .message = "set task"},
        {.group = "service {;connect {;@sidecar_service {};};}",
         .message = "needs a group network with mode = \"bridge\""});
}

TEST(ports_resources_and_signals_must_make_sense)
{
    EXPECT_ALL(
        {.group = "network {;port 'a' {};@port 'a' {};}", .message = "two ports labelled \"a\""},
        {.group = "network {;port 'a' {;static = 80;};port 'b' {;static = @80;};}",
         .message = "already taken by port \"a\""},
        {.group = "network {;port 'a' {};port 'b' {;static = @70000;};}", .message = "at most 65535"},
        {.task = "resources {;memory = @1;}", .message = "memory must be at least 10"},
        {.task = "@logs {;max_files = 30;}", .message = "ephemeral_disk of 300 MB"},
        {.task = "kill_signal = @'SIGTREM'", .message = "not the name of a signal"},
        {"constraint {;attribute = 'a';operator = 'semver';value = @'new';}", .message = "takes a rule"},
        {.group = "count = @100001", .message = "at most 100000"},
        {"constraint {;attribute = 'a';operator = 'regexp';value = @'(';}",
         .message = "error: a constraint: "});
}

TEST(what_does_nothing_is_a_warning)
{
    EXPECT_ALL(
        {.group = CHECK("type = 'tcp';@check_restart {;grace = '1m';}"),
         .message = "warning: group \"g\", service \"j-g\": a check_restart with no limit does nothing"},
        {.group = PORT "service {;port = 'http';@check_restart {};check {;type = 'tcp';" TIMES "};}",
         .message = "does nothing"},
        {.task = "resources {;@network {};}",
         .message = "warning: group \"g\", task \"t\": a network in a task's resources is deprecated"});
}

TEST(what_muster_cannot_run_is_refused_by_name)
{
    EXPECT_ALL(
        {.task = "resources {;@device 'gpu' {};}",
         .message = "error: group \"g\", task \"t\": muster does not support devices"},
        {.group = "volume 'v' {;type = @'csi';source = 's';}", .message = "does not support CSI volumes"},
        {.group = "task 'u' {;driver = @'java';}", .message = "does not support the java driver"},
        {.group = "service {;connect {;@gateway {};};}", .message = "does not support Connect gateways"},
        {.group = "consul {;namespace = 'default';}"});
}

TEST(all_errors_come_at_once_with_their_text)
{
    AUTO(free_text) char *said = judge("job \"j\" {\n  priority = 0.5\n  datacenter = \"a\"\n}\n");
    assert_contains(said, "f:2:14: error: ");
    assert_contains(said, "f:3:3: error: unknown attribute \"datacenter\"; did you mean \"datacenters\"?\n"
                          "    3 |   datacenter = \"a\"\n"
                          "      |   ^^^^^^^^^^\n");
}

TEST(broken_rules_come_with_unknown_names_but_not_because_of_them)
{
    AUTO(free_text)
    char *said = judge("job \"j\" {\n"
                       "  priority = 101\n"
                       "  group \"a\" {\n"
                       "    tsak \"t\" {}\n"
                       "    count = -1\n"
                       "  }\n"
                       "  task \"t\" {\n"
                       "    drivr = \"docker\"\n"
                       "    kill_signal = \"STAHP\"\n"
                       "  }\n"
                       "  task \"u\" {\n"
                       "    driver = \"raw_exec\"\n"
                       "    config {\n"
                       "      command = var.nope\n"
                       "    }\n"
                       "  }\n"
                       "  task \"v\" {}\n"
                       "}\n");
    AUTO(buf_clear) struct buf lines = {0};
    for (const char *at = said; (at = strstr(at, "f:")); at++)
        buf_printf(&lines, "%ld ", strtol(at + 2, NULL, 10));
    assert_string_equal(buf_text(&lines), "2 4 5 8 9 14 17 ");
}

TEST(a_json_job_has_places_too)
{
    AUTO(free_text)
    char *said = judge("{\"Job\": {\"ID\": \"j\",\n"
                       "\"Update\": {\"AutoPromote\": true, \"Canery\": 1},\n"
                       "\"taskgroups\": [{\"Name\": \"g\", \"Tasks\": [{\"Name\": \"a\"},\n"
                       "{\"Name\": \"b\", \"Driver\": \"docker\", \"Config\": {\"imgae\": \"i\"}}]}]}}");
    assert_contains(said,
                    "f:2:33: warning: the unknown field \"Canery\" is ignored; did you mean \"Canary\"?");
    assert_contains(said, "f:2:27: error: group \"g\": auto_promote");
    assert_contains(said, "f:3:40: error: group \"g\", task \"a\": driver is missing");
    assert_contains(said, "f:4:55: error: group \"g\", task \"b\": ");
}

TEST(a_file_for_hcl1_is_told_so)
{
    AUTO(free_text) char *old = judge("job \"j\" {\n  meta {\n    \"a.b\" = 1\n  }\n}\n");
    assert_contains(old, "pass -hcl1");
    AUTO(free_text) char *misspelt = judge("job \"j\" {\n  region = \"${var.regoin}\"\n}\n");
    assert_contains(misspelt, "f:2:");
    assert_null(strstr(misspelt, "-hcl1"));
}

TEST(a_job_that_grows_past_the_limit_is_refused)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, "job \"j\" {\n");
    for (int i = 0; i < 2000; i++)
        buf_printf(&text, "task \"t%d\" {\ndriver = \"docker\"\nconfig {\nimage = \"i\"\n}\n}\n", i);
    buf_add_text(&text, "}\n");
    AUTO(free_text) char *said = judge(text.data);
    assert_contains(said, "the limit is 1 MiB");

    buf_truncate(&text, text.len - 2);
    buf_printf(&text, "vault {\nnamespace = \"%1000s\"\n}\n}\n", "");
    text_replace(&said, judge(text.data));
    assert_contains(said, "copied to every task, this passes the limit");
}
