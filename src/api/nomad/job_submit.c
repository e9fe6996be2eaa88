/* The routes that are given a job: parse, validate, plan and register. */
#include "api/nomad/job_submit.h"

#include "api/nomad/requests.h"
#include "api/nomad/vault_check.h"
#include "base/entropy.h"
#include "model/job_parse.h"
#include "scheduler/node_pools.h"
#include "server/launcher.h"
#include "state/namespace_tables.h"

#include <string.h>

int check_eval_priority(int64_t priority, struct error *err)
{
    if (priority < 0 || priority > 100)
        return error_of_kind(err, ERROR_INVALID, "Eval priority must be between 1 and 100 inclusively");
    return 0;
}

void write_next_launch(struct json_writer *json, const struct job *job)
{
    nanos next;
    if (job_next_launch(job, clock_wall(), &next, NULL) == 0 && next != 0)
        json_write(json_key(json, "NextPeriodicLaunch"), &type_time, &next);
}

void answer_for_job(const struct writing *writing, struct json_writer *json)
{
    json_uint(json_key(json, "JobModifyIndex"), writing->outcome.job_modify_index);
    json_string(json_key(json, "Warnings"), writing->warnings);
}

/* As Nomad lists them; NULL when there are none. */
static char *list_findings(const struct diagnostics *findings, enum severity severity)
{
    size_t count = 0;
    AUTO(buf_clear) struct buf items = {0};
    vec_each (finding, findings) {
        if (finding->severity == severity) {
            buf_printf(&items, "\n%s* %s", severity == SEVERITY_ERROR ? "\t" : "", finding->message);
            count++;
        }
    }
    const char *plural = count == 1 ? "" : "s";
    if (count == 0)
        return NULL;
    if (severity == SEVERITY_ERROR)
        return text_format("%zu error%s occurred:%s\n\n", count, plural, items.data);
    return text_format("%zu warning%s:\n%s", count, plural, items.data);
}

/* What only the servers can know about a valid job. */
static int check_fits_here(const struct job *job, const struct nomad_api *api, struct error *err)
{
    if (!text_equal(job->region, api->region))
        return error_set(err, "No path to region \"%s\": this is region \"%s\"", job->region, api->region);
    if (!api->server)
        return 0;
    const struct state *state = store_pending(server_store(api->server));
    const struct namespace *namespace = state_namespace(state, job->namespace, err);
    if (!namespace || namespace_admit(namespace, job, err) < 0 || node_pool_admit(state, job, err) < 0)
        return -1;
    return job_next_launch(job, clock_wall(), &(nanos){0}, err);
}

static void warn_of_unused_memory_max(const struct job *job, const struct nomad_api *api,
                                      struct diagnostics *findings)
{
    if (!api->server ||
        state_scheduler_config(store_pending(server_store(api->server)))->oversubscribes_memory)
        return;
    vec_each (group, &job->groups)
        vec_each (task, &group->tasks)
            if (task->resources->memory_max_mb != 0)
                diagnostics_warn(findings, (struct span){0},
                                 "Memory oversubscription is not enabled; Task \"%s.%s\" memory_max value "
                                 "will be ignored. Enable it with \"muster operator scheduler set-config "
                                 "-memory-oversubscription=true\"",
                                 group->name, task->name);
}

/* Makes the request's job canonical. Fails for a bad request; what is wrong with the job goes to `findings`.
 */
static int judge_job(const struct http_request *request, const struct nomad_api *api,
                     struct job_request *body, struct diagnostics *findings, struct error *err)
{
    struct job *job = (struct job *)body->job; /* Just decoded, and so not yet shared. */
    if (!job)
        return error_of_kind(err, ERROR_INVALID, "Job must be specified");
    const char *id = http_param(request, "id");
    if (id && !text_equal(id, job->id))
        return error_of_kind(err, ERROR_INVALID, "Job ID does not match name");

    text_replace(&job->namespace, text_dup(job_request_namespace(body, http_query(request, "namespace"))));
    field_mark_given(&type_job, job, &job->namespace);
    /* Nomad's clients fill in "global" for a job that names no region. */
    if (text_is_empty(job->region) || text_equal(job->region, "global")) {
        text_set(&job->region, api->region);
        field_mark_given(&type_job, job, &job->region);
    }
    job_canonicalize(job);
    job_validate(job, NULL, findings);
    struct error problem;
    if (findings->errors == 0 && check_fits_here(job, api, &problem) < 0)
        diagnostics_error(findings, (struct span){0}, "%s", problem.message);
    if (findings->errors == 0)
        warn_of_unused_memory_max(job, api, findings);
    return 0;
}

/* False when it has replied with a refusal. */
static bool accept_job(struct http_request *request, const struct nomad_api *api, struct job_request *body,
                       struct diagnostics *findings)
{
    struct error err;
    if (!http_decode_body(request, &type_job_request, 0, body))
        return false;
    if (judge_job(request, api, body, findings, &err) == 0)
        return true;
    http_reply_error(request, &err);
    return false;
}

static int register_job(struct writing *writing, struct transaction *tx, struct error *err)
{
    struct job_request *body = writing->body;
    AUTO(diagnostics_clear) struct diagnostics findings = {0};
    if (check_eval_priority(body->eval_priority, err) < 0 ||
        judge_job(writing->request, writing->api, body, &findings, err) < 0)
        return -1;
    writing->failure_status = STATUS_REFUSED;
    writing->failure_text = list_findings(&findings, SEVERITY_ERROR);
    if (findings.errors > 0)
        return -1;

    struct job_registration registration = {
        .job = body->job,
        .submission = body->submission,
        .enforce_index = body->enforce_index,
        .job_modify_index = body->job_modify_index,
        .preserve_counts = body->preserve_counts,
        .eval_priority = body->eval_priority,
    };
    if (job_register(tx, &registration, &writing->outcome, err) < 0)
        return -1;
    if (writing->outcome.source_dropped)
        diagnostics_warn(&findings, (struct span){0}, "the job's source is too large to be stored beside it");
    writing->warnings = list_findings(&findings, SEVERITY_WARNING);
    return 0;
}

static void answer_for_registration(const struct writing *writing, struct json_writer *json)
{
    answer_for_job(writing, json);
    write_next_launch(json, ((const struct job_request *)writing->body)->job);
}

static void serve_plan(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    AUTO(job_request_clear) struct job_request body = {0};
    AUTO(diagnostics_clear) struct diagnostics findings = {0};
    if (!accept_job(request, api, &body, &findings))
        return;
    AUTO(free_text) char *errors = list_findings(&findings, SEVERITY_ERROR);
    AUTO(job_plan_clear) struct job_plan plan = {0};
    struct error err;
    if (errors || server_plan(api->server, body.job, body.diff, &plan, &err) < 0) {
        http_reply_text(request, STATUS_REFUSED, "%s", errors ? errors : err.message);
        return;
    }
    text_replace(&plan.warnings, list_findings(&findings, SEVERITY_WARNING));
    set_index_headers(request, state_index(store_durable(server_store(api->server))));
    struct buf answer = {0};
    struct json_writer json = {.out = &answer};
    json_begin_object(&json);
    json_write_members(&json, &type_job_plan, &plan);
    write_next_launch(&json, body.job);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &answer);
}

static void serve_validate(struct http_request *request, void *context)
{
    AUTO(job_request_clear) struct job_request body = {0};
    AUTO(diagnostics_clear) struct diagnostics findings = {0};
    if (!accept_job(request, context, &body, &findings))
        return;
    AUTO(job_verdict_clear)
    struct job_verdict verdict = {
        .driver_config_validated = true,
        .error = list_findings(&findings, SEVERITY_ERROR),
        .warnings = list_findings(&findings, SEVERITY_WARNING),
    };
    vec_each (finding, &findings)
        if (finding->severity == SEVERITY_ERROR)
            strlist_add(&verdict.errors, finding->message);
    http_reply_json(request, &type_job_verdict, &verdict, 0);
}

/* The parser is given no files, so a job cannot read this machine's. */
static void serve_parse(struct http_request *request, UNUSED void *context)
{
    AUTO(parse_request_clear) struct parse_request body = {0};
    if (!http_decode_body(request, &type_parse_request, 0, &body))
        return;
    if (text_is_empty(body.job_hcl)) {
        http_reply_text(request, 400, "Job spec is empty");
        return;
    }
    struct source source = {"input.hcl", body.job_hcl, strlen(body.job_hcl)};
    struct source variables = {"variables.hcl", body.variables, strlen(text_or_empty(body.variables))};
    struct job_parse_options options = {
        .format = body.hcl1 ? JOB_FORMAT_HCL1 : JOB_FORMAT_DETECT,
        .hcl = {.host.fill_random = entropy_fill,
                .variable_files = &variables,
                .variable_file_count = variables.len > 0},
    };
    AUTO(diagnostics_clear) struct diagnostics findings = {0};
    AUTO(unref_record) struct job *job = job_parse(&source, &options, NULL, &findings);
    if (!job) {
        AUTO(buf_clear) struct buf text = {0};
        diagnostics_render(&findings, SEVERITY_ERROR, &text);
        http_reply_text(request, 400, "%s", buf_text(&text));
        return;
    }
    if (body.canonicalize)
        job_canonicalize(job);
    http_reply_json(request, &type_job, job, 0);
}

static struct vault_claim claim_in_body(const struct http_request *request,
                                        UNUSED const struct nomad_api *api)
{
    AUTO(job_request_clear) struct job_request body = {0};
    json_decode(&type_job_request, buf_text(&request->body), request->body.len, 0, &body, NULL);
    return (struct vault_claim){record_ref(body.job), body.job ? text_dup(body.job->vault_token) : NULL};
}

static void serve_registration(struct http_request *request, void *api)
{
    serve_if_vault_allows(request, api, claim_in_body, serve_write);
}

static void serve_checked_plan(struct http_request *request, void *api)
{
    serve_if_vault_allows(request, api, claim_in_body, serve_plan);
}

static const struct writer registrar = {&type_job_request, register_job, answer_for_registration,
                                        .adds_work = true};

const struct route job_submit_routes[] = {
    {METHOD_WRITE, "/v1/jobs", MAY_SUBMIT_JOB, serve_registration, &registrar},
    {METHOD_WRITE, "/v1/job/*id", MAY_SUBMIT_JOB, serve_registration, &registrar},
    {METHOD_WRITE, "/v1/job/*id/plan", MAY_SUBMIT_JOB, serve_checked_plan},
    {METHOD_WRITE, "/v1/jobs/parse", MAY_PARSE_JOB, serve_parse},
    {METHOD_WRITE, "/v1/validate/job", MAY_READ_JOB, serve_validate},
    {0},
};
