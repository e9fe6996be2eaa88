/* Reading the job file that a command names. */
#pragma once

#include "cli/command.h"
#include "model/job_parse.h"

/* -var, -var-file, -hcl1, -hcl2-strict, -json, and the flags that put tokens and namespaces in a job. */
extern const struct flag job_file_flags[];

/* Zeroed, it is empty. */
struct job_file {
    struct job *job; /* As written: this is what a server is sent. */
    struct job_origin *origin;

    /* For a server's record of the submission. */
    struct buf source;         /* In UTF-8. */
    const char *format;        /* "hcl2", "hcl1" or "json" */
    struct strmap variables;   /* From -var. */
    struct buf variable_files; /* Their texts, one after another. */
};

/* Reads and parses the first operand, where "-" is standard input. Prints errors and warnings on standard
 * error, and returns -1 after an error. Clear the file either way. */
int job_file_read(const struct invocation *invocation, struct job_file *out);
/* For a job that is about to be sent: if it asks for Vault policies, gives it the flag's token, or
 * VAULT_TOKEN. */
void job_offer_vault_token(struct job *job, const char *from_flag);

/* Judges the job as a server would, but can point into the file. Prints and returns as above. */
int job_file_validate(const struct job_file *file);

/* Prints what `job run -output` does. */
void job_file_print(const struct job_file *file);

void job_file_clear(struct job_file *file);
