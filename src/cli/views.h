/* The pieces of output that several commands share. Each takes what the API answered. */
#pragma once

#include "cli/client.h"
#include "cli/output.h"

/* Prints an answer as -json or -t asks, or else with `print`. */
int show_answer(struct client *client, const struct value *answer, void (*print)(const struct value *answer));

void print_allocations(const struct value *list);
void print_deployments(const struct value *list);
void print_deployment(const struct value *deployment);
/* The table of its groups. */
void print_deployment_groups(const struct value *deployment);

/* Why one group found no node: a line for each reason, after `indent`. */
void print_placement_reasons(const struct value *metrics, const char *indent);
/* The same for each group of FailedTGAllocs, under a line that names it. */
void print_placement_failures(const struct value *failures, const char *indent);

/* With `all`, also the fields of what is added or deleted whole. */
void print_job_diff(const struct value *diff, bool all);
/* Whether an evaluation left anything unplaced, as a cell. */
const char *placement_failures_cell(const struct value *evaluation);
