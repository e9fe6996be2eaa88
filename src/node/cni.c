#include "node/cni_plan.h"

#include "base/address.h"
#include "base/json.h"
#include "net/loop.h"
#include "net/subprocess.h"

#include <string.h>

#define PLUGIN_TIMEOUT MINUTE
#define INTERFACE "eth0"
/* The plugins call iptables, which a service's PATH may lack. */
#define SYSTEM_PATH "/usr/local/sbin:/usr/sbin:/sbin:/usr/bin:/bin"

enum {
    JOBS_AT_ONCE = 4
};

struct cni_job {
    struct link link; /* In the queue, until it begins. */
    bool has_begun;
    const struct node_config *config;
    struct value plan;
    struct strlist environment;
    bool is_removal;
    char *result;
    size_t plugins_run;
    struct strlist closed_subnets; /* Of the bridge: those that the firewall may not let through yet. */
    struct subprocess *process;

    bool failed;
    struct error error; /* The first. */
    void (*done)(void *context, const char *result, const struct error *err);
    void *context;
};

/* The firewall is the whole machine's. Plugins that create its shared chains at the same time fail, or
 * double a rule, so jobs go one by one until an addition has succeeded. */
static struct {
    struct list waiting;
    size_t running;
    bool has_chains;
    struct deferred dispatch;
} queue;

static void dispatch(struct deferred *deferred);
static void run_next(struct cni_job *job);

void cni_cancel(struct cni_job *job)
{
    if (!job)
        return;
    subprocess_cancel(job->process);
    link_remove(&job->link);
    queue.running -= job->has_begun;
    if (list_first(&queue.waiting))
        defer(&queue.dispatch, dispatch);
    else
        defer_cancel(&queue.dispatch);
    value_clear(&job->plan);
    strlist_clear(&job->environment);
    strlist_clear(&job->closed_subnets);
    free(job->result);
    free(job);
}

static void note_failure(struct cni_job *job, const struct error *err)
{
    if (!job->failed)
        job->error = *err;
    job->failed = true;
}

static int launch(struct cni_job *job, const char *const *argv, const char *input,
                  void (*done)(struct subprocess_result *result, void *context), struct error *err)
{
    AUTO(free_memory) const char **environment = mem_alloc(job->environment.len + 1, sizeof *environment);
    memcpy(environment, job->environment.items, job->environment.len * sizeof *environment);
    struct subprocess_options options = {.argv = argv,
                                         .env = environment,
                                         .input = input,
                                         .input_len = strlen(input),
                                         .timeout = PLUGIN_TIMEOUT};
    job->process = subprocess_start(&options, done, job, err);
    return job->process ? 0 : -1;
}

/* ---- Plugins ---- */

static const struct value *plugin_in_turn(const struct cni_job *job)
{
    const struct value *plugins = value_get(&job->plan, "plugins");
    if (!plugins || plugins->kind != VALUE_LIST || job->plugins_run >= plugins->list.len)
        return NULL;
    return &plugins->list
                .items[job->is_removal ? plugins->list.len - 1 - job->plugins_run : job->plugins_run];
}

static int check_answer(const struct subprocess_result *result, struct error *err)
{
    if (subprocess_check(result, err) == 0)
        return 0;
    AUTO(value_clear) struct value answer = {0};
    struct error ignored;
    if (cni_parse(buf_text(&result->output), &answer, &ignored) == 0 && value_get_string(&answer, "msg"))
        error_set(err, "%s %s", value_get_string(&answer, "msg"),
                  text_or_empty(value_get_string(&answer, "details")));
    return -1;
}

static void on_plugin_ended(struct subprocess_result *result, void *context)
{
    struct cni_job *job = context;
    struct error err;
    job->process = NULL;
    if (check_answer(result, &err) < 0) {
        error_wrap(&err, "CNI plugin \"%s\"", value_get_string(plugin_in_turn(job), "type"));
        note_failure(job, &err);
    } else if (!job->is_removal) {
        text_replace(&job->result, buf_take(&result->output));
    }
    job->plugins_run++;
    run_next(job);
}

static const char *version_of(const struct value *plan)
{
    return text_or(value_get_string(plan, "cniVersion"), "0.4.0");
}

static int start_plugin(struct cni_job *job, const struct value *plugin, struct error *err)
{
    AUTO(free_text) char *program = cni_find_plugin(job->config, value_get_string(plugin, "type"), err);
    if (!program)
        return -1;
    AUTO(value_clear) struct value input = value_copy(plugin);
    value_set(&input, "name", value_of_string(value_get_string(&job->plan, "name")));
    value_set(&input, "cniVersion", value_of_string(version_of(&job->plan)));
    struct value previous = {0};
    if (cni_parse(job->result, &previous, err) == 0)
        value_set(&input, "prevResult", previous);
    AUTO(free_text) char *text = json_encode_text(&type_value, &input, 0);
    return launch(job, (const char *[]){program, NULL}, text, on_plugin_ended, err);
}

/* ---- Opening the bridge ---- */

/* The firewall plugin admits only answers, so where forwarding is denied by default, as Docker has it,
 * mapped ports would be closed to other hosts. */
static int start_iptables(struct cni_job *job, const char *action,
                          void (*done)(struct subprocess_result *result, void *context), struct error *err)
{
    const char *subnet = job->closed_subnets.items[0];
    const char *argv[] = {"/usr/bin/env",
                          strchr(subnet, ':') ? "ip6tables" : "iptables",
                          "-w",
                          action,
                          CNI_ADMIN_CHAIN,
                          "-o",
                          job->config->bridge_network_name,
                          "-d",
                          subnet,
                          "-j",
                          "ACCEPT",
                          NULL};
    return launch(job, argv, "", done, err);
}

static void on_rule_added(struct subprocess_result *result, void *context)
{
    struct cni_job *job = context;
    struct error err;
    job->process = NULL;
    if (subprocess_check(result, &err) < 0) {
        error_wrap(&err, "open the firewall to %s", job->closed_subnets.items[0]);
        note_failure(job, &err);
    }
    free(job->closed_subnets.items[0]);
    vec_remove(&job->closed_subnets, 0);
    run_next(job);
}

static void on_rule_checked(struct subprocess_result *result, void *context)
{
    struct error err;
    if (result->exit_code == 0 || start_iptables(context, "-A", on_rule_added, &err) < 0)
        on_rule_added(result, context);
}

/* ---- Jobs ---- */

static void run_next(struct cni_job *job)
{
    struct error err;
    for (const struct value *plugin; (job->is_removal || !job->failed) && (plugin = plugin_in_turn(job));
         job->plugins_run++) {
        if (start_plugin(job, plugin, &err) == 0)
            return;
        note_failure(job, &err);
    }
    if (!job->failed && job->closed_subnets.len) {
        if (start_iptables(job, "-C", on_rule_checked, &err) == 0)
            return;
        note_failure(job, &err);
    }
    queue.has_chains |= !job->failed && !job->is_removal;
    job->done(job->context, job->result, job->failed ? &job->error : NULL);
    cni_cancel(job);
}

static void dispatch(struct deferred *deferred UNUSED)
{
    while (list_first(&queue.waiting) && queue.running < (queue.has_chains ? JOBS_AT_ONCE : 1)) {
        struct cni_job *job = list_head(&queue.waiting, struct cni_job, link);
        link_remove(&job->link);
        job->has_begun = true;
        queue.running++;
        run_next(job);
    }
}

struct cni_job *cni_run(const struct cni_request *request)
{
    struct cni_job *job = NEW(struct cni_job);
    *job = (struct cni_job){.config = request->config,
                            .is_removal = request->is_removal,
                            .result = text_dup(request->result),
                            .done = request->done,
                            .context = request->context};
    job->failed = cni_parse(request->plan, &job->plan, &job->error) < 0;
    if (!job->is_removal && value_get(&job->plan, PLAN_IS_BRIDGE))
        cni_bridge_subnets(job->config, &job->closed_subnets);

    struct strlist *environment = &job->environment;
    vec_push(environment, text_format("CNI_COMMAND=%s", job->is_removal ? "DEL" : "ADD"));
    vec_push(environment, text_format("CNI_CONTAINERID=%s", request->container_id));
    vec_push(environment, text_format("CNI_NETNS=%s", request->namespace_path));
    vec_push(environment, text_format("CNI_IFNAME=%s", INTERFACE));
    vec_push(environment, text_format("CNI_PATH=%s", job->config->cni_path));
    vec_push(environment,
             text_format("CNI_ARGS=%s", text_or_empty(value_get_string(&job->plan, PLAN_ARGUMENTS))));
    vec_push(environment, text_format("PATH=%s:" SYSTEM_PATH, text_or(getenv("PATH"), "/bin")));

    list_append(&queue.waiting, &job->link);
    defer(&queue.dispatch, dispatch);
    return job;
}

void cni_read_result(const char *result, struct network_status *out)
{
    AUTO(value_clear) struct value answer = {0};
    struct error ignored;
    cni_parse(result, &answer, &ignored);
    const struct value *addresses = value_get(&answer, "ips");
    if (!addresses || addresses->kind != VALUE_LIST)
        return;
    struct ip best = {0};
    vec_each (item, &addresses->list) {
        struct cidr address;
        if (cidr_parse(text_or_empty(value_get_string(item, "address")), &address) &&
            best.family != AF_INET && (best.family == AF_UNSPEC || address.ip.family == AF_INET))
            best = address.ip;
    }
    text_set(&out->interface_name, INTERFACE);
    text_set(&out->address, ip_text(&best).text);
}

char *cni_make_result(const char *plan, const struct strlist *addresses)
{
    AUTO(value_clear) struct value list = {0};
    struct error ignored;
    cni_parse(plan, &list, &ignored);

    struct buf result = {0};
    struct json_writer json = {.out = &result};
    json_begin_object(&json);
    json_string(json_key(&json, "cniVersion"), version_of(&list));
    json_begin_array(json_key(&json, "ips"));
    vec_each (address, addresses) {
        bool is_v6 = strchr(*address, ':');
        AUTO(free_text) char *range = text_format("%s/%d", *address, is_v6 ? 128 : 32);
        json_begin_object(&json);
        json_string(json_key(&json, "version"), is_v6 ? "6" : "4");
        json_string(json_key(&json, "address"), range);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return buf_take(&result);
}
