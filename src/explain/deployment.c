/* Why a deployment has not ended, failed, or was rolled back. */
#include "explain/teller.h"

#include <string.h>

#define ROLLING_BACK " - rolling back to job version "

static struct cursor deployments_of(const struct state *state, const struct listing *listing)
{
    return state_find(state, &deployments_table, DEPLOYMENTS_BY_JOB, KEY(listing->namespace, listing->id));
}

static const char *rolled_back_to(const struct deployment *deployment)
{
    return text_after(strstr(text_or_empty(deployment->status_description), ROLLING_BACK), ROLLING_BACK);
}

const struct deployment *standing_failure(const struct state *state, const struct listing *listing)
{
    const struct deployment *found = NULL;
    cursor_each (deployment, struct deployment, deployments_of(state, listing))
        if (deployment->status == DEPLOYMENT_FAILED &&
            deployment->job_create_index == listing->record.create_index &&
            deployment->job_version + (rolled_back_to(deployment) ? 1 : 0) == listing->job->version)
            found = deployment;
    return listing->job->stop ? NULL : found;
}

static nanos last_turn_of(const struct deployment *deployment)
{
    return deployment->turns.len ? deployment->turns.items[deployment->turns.len - 1].time
                                 : deployment->modify_time;
}

static struct phrase group_in_words(const char *name, const struct deployment_group *group)
{
    bool has_canaries = deployment_group_awaits_promotion(group);
    return phrase_of("%" PRId64 " of %" PRId64 " %s of group \"%s\" healthy%s", group->healthy,
                     has_canaries ? group->desired_canaries : group->desired_total,
                     has_canaries ? "canaries" : "allocations", name,
                     group->unhealthy ? phrase_of(" (%" PRId64 " unhealthy)", group->unhealthy).text : "");
}

static struct phrase laggards_of(const struct deployment *deployment)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    vec_each (group, &deployment->groups)
        if (!deployment_group_is_ready(&group->value) || group->value.unhealthy)
            strlist_add(&parts, group_in_words(group->key, &group->value).text);
    return parts.len ? phrase_of(", with %s", list_in_words(&parts).text) : phrase_of("%s", "");
}

static bool has_members_left(const struct state *state, const struct deployment *deployment)
{
    cursor_each (allocation, struct allocation,
                 state_job_allocations(state, deployment->namespace, deployment->job_id))
        if (text_equal(allocation->deployment_id, deployment->id))
            return true;
    return false;
}

static void tell_failure(struct teller *teller, const struct listing *listing,
                         const struct deployment *deployment)
{
    const char *description = text_or_empty(deployment->status_description),
               *target = rolled_back_to(deployment);
    const char *cause = strstr(description, "progress deadline")
                            ? "it made no progress within its progress_deadline"
                        : strstr(description, "unhealthy") ? "an allocation was unhealthy"
                                                           : "an operator failed it";
    struct phrase sequel =
        target ? phrase_of("The job was reverted to version %s, which now runs as version %" PRIu64 ".",
                           target, listing->job->version)
        : strstr(description, "no stable job") ? phrase_of("There was no stable version to revert to.")
        : strstr(description, "same specification")
            ? phrase_of("The stable version is the same, so nothing was reverted.")
            : phrase_of("Nothing more is replaced until the job is run again or reverted.");
    add_finding(teller, IN_GENERAL, CONCERN_PROBLEM, target ? "reverted" : "deployment-failed",
                "The deployment of version %" PRIu64 " failed at %s because %s%s. %s",
                deployment->job_version, clock_of(teller, last_turn_of(deployment)).text, cause,
                laggards_of(deployment).text, sequel.text);
    int64_t placed = 0;
    vec_each (group, &deployment->groups)
        placed += group->value.placed;
    if (placed && !has_members_left(teller->state, deployment))
        admit_gap(teller,
                  "The allocations of that deployment have been collected, and their reasons with them.");
}

static struct phrase outlook_of(const struct teller *teller, const struct deployment *deployment)
{
    nanos due;
    if (deployment_next_move(deployment, &due) != DEPLOYMENT_DO_FAIL_LATE)
        return phrase_of("%s", "");
    bool reverts = false, has_healthy = false;
    vec_each (group, &deployment->groups) {
        reverts |= group->value.auto_revert && !deployment_group_is_ready(&group->value);
        has_healthy |= group->value.healthy > 0;
    }
    return phrase_of(" Unless %s becomes healthy by %s, it fails%s.", has_healthy ? "another" : "one",
                     clock_of(teller, due).text,
                     reverts ? ", and auto_revert goes back to the last stable version" : "");
}

static void tell_active(struct teller *teller, const struct listing *listing,
                        const struct deployment *deployment)
{
    bool is_ready = true, has_unhealthy = false, is_manual = false;
    vec_each (group, &deployment->groups) {
        const struct task_group *declared = job_find_group(listing->job, group->key);
        is_ready &= deployment_group_is_ready(&group->value);
        has_unhealthy |= group->value.unhealthy > 0 && !deployment_group_is_ready(&group->value);
        is_manual |= declared && declared->update && declared->update->health_check == HEALTH_FROM_OPERATOR;
    }
    struct phrase name = phrase_of("The deployment of version %" PRIu64, deployment->job_version);
    teller->is_unsettled = true;
    if (deployment->status == DEPLOYMENT_PAUSED) {
        add_finding(teller, IN_GENERAL, CONCERN_PROBLEM, "deployment-paused",
                    "%s was paused at %s%s. To go on: muster deployment resume%s %.8s", name.text,
                    clock_of(teller, last_turn_of(deployment)).text, laggards_of(deployment).text,
                    namespace_flag(deployment->namespace).text, deployment->id);
    } else if (is_ready && deployment_awaits_promotion(deployment)) {
        add_finding(teller, IN_GENERAL, CONCERN_NOTE, "awaits-promotion",
                    "%s waits for you: its canaries are healthy. To go on: muster deployment promote%s %.8s",
                    name.text, namespace_flag(deployment->namespace).text, deployment->id);
        advise(teller, "update.auto_promote", "false", "true",
               "Set auto_promote to have healthy canaries promoted unasked.");
    } else {
        bool is_stuck = has_unhealthy;
        vec_each (finding, &teller->account->findings)
            is_stuck |= finding->severity == CONCERN_PROBLEM;
        add_finding(teller, IN_GENERAL, is_stuck ? CONCERN_PROBLEM : CONCERN_NOTE,
                    is_stuck ? "deployment-stuck" : "deploying", "%s, begun at %s, is %s%s.%s%s", name.text,
                    clock_of(teller, deployment->create_time).text, is_stuck ? "stuck" : "under way",
                    laggards_of(deployment).text,
                    is_manual ? " Its health_check is \"manual\", so it waits for an operator's verdicts."
                              : "",
                    outlook_of(teller, deployment).text);
    }
}

static void tell_turns(struct teller *teller, const struct deployment *deployment)
{
    add_moment(teller, deployment->create_time, FROM_DEPLOYMENT, "began", CONCERN_OK,
               "Deployment %.8s of version %" PRIu64 " began", deployment->id, deployment->job_version);
    vec_each (turn, &deployment->turns) {
        struct moment *moment = add_moment(
            teller, turn->time, FROM_DEPLOYMENT, enum_name(&type_deployment_status, (int)turn->status),
            turn->status == DEPLOYMENT_FAILED ? CONCERN_PROBLEM : CONCERN_OK, "Version %" PRIu64 ": %s",
            deployment->job_version, text_or_empty(turn->text));
        if (turn->status == DEPLOYMENT_FAILED)
            moment->order = 0; /* Before the revert, which it causes in the same instant. */
    }
}

/* Call it after all else that may hold a deployment up. Its findings go before those. */
void tell_deployments(struct teller *teller, const struct listing *listing)
{
    struct account *account = teller->account;
    size_t earlier = account->findings.len;
    const struct deployment *failed = standing_failure(teller->state, listing);
    const struct deployment *latest = state_latest_deployment(teller->state, listing);
    if (failed)
        tell_failure(teller, listing, failed);
    if (deployment_is_active(latest))
        tell_active(teller, listing, latest);
    for (size_t at = earlier; at < account->findings.len; at++) {
        struct finding moved = account->findings.items[at];
        vec_remove(&account->findings, at);
        *vec_insert(&account->findings, at - earlier) = moved;
    }
    cursor_each (deployment, struct deployment, deployments_of(teller->state, listing))
        if (deployment->job_create_index == listing->record.create_index)
            tell_turns(teller, deployment);
}
