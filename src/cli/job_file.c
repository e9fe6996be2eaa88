#include "cli/job_file.h"

#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/hcl_host.h"
#include "cli/input.h"
#include "cli/output.h"
#include "model/job_origin.h"

#include <stdio.h>
#include <unistd.h>

const struct flag job_file_flags[] = {
    {"var", "NAME=VALUE",
     "Set a variable of the file. May be repeated, and overrides -var-file and NOMAD_VAR_NAME."},
    {"var-file", "PATH", "Set variables from an HCL or JSON file. May be repeated."},
    {"hcl1", NULL, "Read the file as HCL1."},
    {"hcl2-strict", NULL, "Refuse a variable file that sets an undeclared variable. On by default."},
    {"json", NULL, "Read the file as a job in the API's JSON, bare or inside {\"Job\": ...}."},
    {"consul-token", "TOKEN", "Set the job's consul_token."},
    {"consul-namespace", "NAME", "Set the job's Consul namespace."},
    {"vault-token", "TOKEN", "Shows that you hold the job's Vault policies. The default is VAULT_TOKEN."},
    {"vault-namespace", "NAME", "Set the job's Vault namespace."},
    {0},
};

struct variable_files {
    VEC_OF(struct source); /* Owns their names and texts. */
};

static void variable_files_clear(struct variable_files *files)
{
    vec_each (file, files) {
        free((char *)file->name);
        free((char *)file->text);
    }
    vec_clear(files);
}

static int read_variable_files(const struct invocation *invocation, struct variable_files *files,
                               struct buf *joined, struct error *err)
{
    AUTO(strlist_clear) struct strlist paths = {0};
    flag_all(invocation, "var-file", &paths);
    vec_each (path, &paths) {
        AUTO(buf_clear) struct buf text = {0};
        if (file_read(*path, HCL_FILE_MAX, &text, err) < 0)
            return error_wrap(err, "-var-file");
        utf8_normalize_file(&text);
        buf_printf(joined, "%s\n", buf_text(&text));
        size_t len = text.len;
        vec_push(files, (struct source){TAKE(*path), buf_take(&text), len});
    }
    return 0;
}

static int read_source(const char *path, struct buf *out, struct error *err)
{
    if (text_starts_with(path, "http://") || text_starts_with(path, "https://"))
        return error_set(
            err, "muster does not download job files: pipe one in, as in `curl URL | muster job run -`");
    if (read_input(path, JOB_MAX_BYTES, out, err) < 0)
        return error_wrap(err, "job file");
    return 0;
}

static int choose_format(const struct invocation *invocation, enum job_format *format, struct error *err)
{
    bool json = flag_is_on(invocation, "json");
    bool hcl1 = flag_is_on(invocation, "hcl1");
    if (json && hcl1)
        return error_set(err, "-json and -hcl1 cannot be used together");
    if ((json || hcl1) && (flag_text(invocation, "var") || flag_text(invocation, "var-file")))
        return error_set(err, "only HCL2 has variables, so -var and -var-file cannot be used with -%s",
                         json ? "json" : "hcl1");
    *format = json ? JOB_FORMAT_JSON : hcl1 ? JOB_FORMAT_HCL1 : JOB_FORMAT_DETECT;
    return 0;
}

static void set_from_flag(const struct invocation *invocation, const char *flag, struct job *job,
                          char **member)
{
    if (!flag_text(invocation, flag))
        return;
    text_set(member, flag_text(invocation, flag));
    field_mark_given(&type_job, job, member);
}

static int print_diagnostics(const struct diagnostics *diagnostics)
{
    AUTO(buf_clear) struct buf text = {0};
    diagnostics_render(diagnostics, SEVERITY_WARNING, &text);
    diagnostics_render(diagnostics, SEVERITY_ERROR, &text);
    fputs(buf_text(&text), stderr);
    return diagnostics->errors ? -1 : 0;
}

int job_file_read(const struct invocation *invocation, struct job_file *out)
{
    const char *path = operand(invocation, 0);
    struct error err;
    struct job_parse_options options = {.judges_remains = true};
    AUTO(variable_files_clear) struct variable_files files = {0};
    if (choose_format(invocation, &options.format, &err) < 0 ||
        flag_pairs(invocation, "var", &out->variables, &err) < 0 ||
        read_variable_files(invocation, &files, &out->variable_files, &err) < 0 ||
        read_source(path, &out->source, &err) < 0) {
        fail_with(&err);
        return -1;
    }

    options.hcl = (struct hcl_options){
        .host = hcl_host_of_machine(),
        .environment = (const char *const *)environ,
        .variable_files = files.items,
        .variable_file_count = files.len,
        .variables = &out->variables,
        .allow_undeclared = flag_text(invocation, "hcl2-strict") && !flag_is_on(invocation, "hcl2-strict"),
    };
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct source source = {text_equal(path, "-") ? "<stdin>" : path, buf_text(&out->source),
                            out->source.len};
    out->job = job_parse(&source, &options, &out->origin, &diagnostics);
    if (print_diagnostics(&diagnostics) < 0)
        return -1;

    utf8_normalize_file(&out->source);
    out->format = out->origin->is_json ? "json" : options.format == JOB_FORMAT_HCL1 ? "hcl1" : "hcl2";
    set_from_flag(invocation, "consul-token", out->job, &out->job->consul_token);
    set_from_flag(invocation, "consul-namespace", out->job, &out->job->consul_namespace);
    set_from_flag(invocation, "vault-token", out->job, &out->job->vault_token);
    set_from_flag(invocation, "vault-namespace", out->job, &out->job->vault_namespace);
    return 0;
}

void job_offer_vault_token(struct job *job, const char *from_flag)
{
    const char *token = text_or(from_flag, getenv("VAULT_TOKEN"));
    vec_each (group, &job->groups) {
        vec_each (task, &group->tasks) {
            if (task->vault && task->vault->policies.len > 0 && !text_is_empty(token)) {
                text_set(&job->vault_token, token);
                field_mark_given(&type_job, job, &job->vault_token);
                return;
            }
        }
    }
}

int job_file_validate(const struct job_file *file)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(unref_record) struct job *canonical = record_edit(file->job);
    job_canonicalize(canonical);
    job_validate(canonical, file->origin, &diagnostics);
    return print_diagnostics(&diagnostics);
}

void job_file_print(const struct job_file *file)
{
    print_json_of(&type_wrapped_job, &(struct wrapped_job){file->job});
}

void job_file_clear(struct job_file *file)
{
    record_unref(file->job);
    job_origin_free(file->origin);
    buf_clear(&file->source);
    strmap_clear(&file->variables);
    buf_clear(&file->variable_files);
    *file = (struct job_file){0};
}
