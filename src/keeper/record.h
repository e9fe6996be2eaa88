/* What the keeper writes down about a run, so that a successor can adopt it.
 *
 * The file runs/<key> has a line of JSON for each change, and the last whole one counts. Nothing is
 * synced: a record matters only within one boot, and the page cache outlives any process. */
#pragma once

#include "model/keeper_protocol.h"

enum {
    RUN_RECORD_VERSION = 1
};

struct run_record {
    int64_t version;
    char *key;
    char *boot_id;
    uint64_t tag;
    struct log_settings logs;
    struct keeper_place place;
    struct strmap cgroups;
    struct keeper_start start; /* Empty until the process exists, and at first without its pid. */
    uint64_t start_ticks;
    struct keeper_exit exit;      /* Empty until all is over. */
    int64_t stdout_fd, stderr_fd; /* Only while the keeper re-executes itself; otherwise 0. */
};

extern const struct type type_run_record;

/* A key becomes part of file and cgroup names. */
bool run_key_is_valid(const char *key);
/* The record's own file for "", or one beside it: ".stdout", ".stderr" or ".exit". */
char *run_file_path(const char *key, const char *suffix);

/* What run_record_save appends. */
char *run_record_line(const struct run_record *record);
int run_record_save(const struct run_record *record, struct error *err);
/* Refuses one of a later version with ERROR_CONFLICT. */
int run_record_load(const char *key, struct run_record *record, struct error *err);
void run_files_remove(const char *key);

/* From a status of waitpid. */
struct keeper_exit exit_from_status(int wait_status);
