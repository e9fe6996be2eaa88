/* The bodies of writes, which the server decodes and the command line encodes. */
#pragma once

#include "model/listing.h"
#include "model/node.h"

/* For registering, planning and validating. */
struct job_request {
    const struct job *job;
    struct job_submission *submission;
    char *namespace;
    bool enforce_index;
    uint64_t job_modify_index;
    bool preserve_counts;
    int64_t eval_priority;
    bool diff;
};

/* Where the job goes: the query's namespace, or else the request's, or else the job's own. */
const char *job_request_namespace(const struct job_request *request, const char *from_query);

struct parse_request {
    char *job_hcl, *variables;
    bool hcl1, canonicalize;
};

/* For reverting, marking stable and evaluating. */
struct version_request {
    char *job_id;
    uint64_t job_version;
    uint64_t *prior_version;
    char *vault_token;
    bool stable;
    struct evaluation_options {
        bool force_reschedule;
    } options;
};

struct scale_request {
    struct strmap target; /* "Job" and "Group" */
    struct scaling_event event;
};

struct deployment_request {
    char *deployment_id;
    bool all, pause;
    struct strlist groups, healthy, unhealthy;
};

struct eligibility_request {
    char *node_id, *eligibility;
};

struct drain_request {
    char *node_id;
    struct drain_spec *spec;
    bool mark_eligible;
    struct strmap meta;
};

struct node_meta_request {
    char *node_id;
    struct value meta; /* An object of strings, and of nulls for the keys to unset. */
};

/* The answer of /v1/validate/job. */
struct job_verdict {
    bool driver_config_validated;
    struct strlist errors;
    char *error, *warnings;
};

extern const struct type type_job_verdict, type_job_request, type_parse_request, type_version_request,
    type_scale_request, type_deployment_request, type_eligibility_request, type_drain_request,
    type_node_meta_request;
DEFINE_CLEAR(job_verdict_clear, struct job_verdict, type_job_verdict)
DEFINE_CLEAR(job_request_clear, struct job_request, type_job_request)
DEFINE_CLEAR(version_request_clear, struct version_request, type_version_request)
DEFINE_CLEAR(parse_request_clear, struct parse_request, type_parse_request)
DEFINE_CLEAR(node_meta_request_clear, struct node_meta_request, type_node_meta_request)
