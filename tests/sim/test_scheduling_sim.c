/* Random edits, operators, drains, crashes, partitions, failed writes and restarts against the real
 * scheduler. SIM_SEED=n runs one seed, and SIM_SEEDS=n the first n. */
#include "scheduler/collect.h"
#include "sim/fleet.h"

#include <inttypes.h>

enum {
    DEFAULT_SEEDS = 40,
    FEW_NODES = 4,
    MANY_NODES = 24,
    TICKS_OF_TROUBLE = 250,
};

#define TICK (2 * SECOND)

/* Each seed gives its job one of these. */
static const char *const disconnect_settings[] = {
    "",
    "max_client_disconnect = \"1m\"",
    "stop_after_client_disconnect = \"30s\"",
    "disconnect {\n lost_after = \"1m\"\n replace = false\n}",
    "disconnect {\n lost_after = \"5m\"\n reconcile = \"keep_replacement\"\n}",
};

struct world {
    struct cluster cluster;
    struct fleet fleet;
    uint64_t seed;
    int release, count, max_parallel, canary, tag;
    int scale; /* Of the job and the trouble, to go with the number of nodes. */

    struct dict proven; /* The allocations that the servers have at some time known to be up. */
};

/* What the seeds reached between them, so that a simulation that does nothing cannot pass. */
static struct {
    size_t planned_stops, successes, failures, promotions;
    size_t drain_stops, hand_overs, drains_completed, reinstated, outlived, given_up;
} seen;

static void require(const struct world *world, bool holds, const char *what)
{
    if (!holds)
        fail_msg("SIM_SEED=%" PRIu64 ", batch %" PRIu64 ": %s\n%s", world->seed,
                 state_index(world->cluster.state), what, cluster_layout(&world->cluster, "web"));
}

static uint64_t below(struct world *world, uint64_t bound)
{
    return random_below(&world->fleet.random, bound);
}

static bool is_up(const struct world *world, const struct allocation *allocation)
{
    return allocation && text_equal(allocation->job_id, "web") && dict_get(&world->proven, allocation->id) &&
           !allocation_is_terminal(allocation) && allocation_verdict(allocation) != VERDICT_UNHEALTHY &&
           allocation->client_status == CLIENT_RUNNING &&
           allocation->restart_slot_until <= world->cluster.now;
}

/* An operator's stop and a deadline mark an allocation in a batch of their own, and obey no budget. */
static bool is_paced_move(const struct allocation *before, const struct allocation *after)
{
    return !before->desired_transition.migrate && text_equal(after->desired_description, STOP_MIGRATED) &&
           !allocation_is_canary(before);
}

/* An update may take its turn later in the same batch, and answers to its own limit. */
static bool is_up_but_for_update(const struct world *world, const struct batch *batch,
                                 const struct allocation *allocation)
{
    vec_each (change, &batch->changes)
        if (change->after == allocation && text_equal(allocation->desired_description, STOP_UPDATED))
            return is_up(world, change->before);
    return is_up(world, allocation);
}

static void check_hand_over(struct world *world, const struct batch *batch, const struct allocation *old)
{
    seen.hand_overs++;
    int64_t up = 0;
    cursor_each (other, struct allocation, state_job_allocations(world->cluster.state, "default", "web"))
        if (is_up_but_for_update(world, batch, other) && text_equal(other->name, old->name))
            return;
        else
            up += is_up_but_for_update(world, batch, other);
    require(world, up >= cluster_listing(&world->cluster, "web")->job->groups.items[0].count,
            "an instance that allows overlap was stopped before its replacement was up");
}

/* An update, a lower count or a drain may stop an instance that is up only while at most max_parallel are
 * then down. */
static void check_budget(struct world *world, const struct batch *batch)
{
    int64_t stopped_for_update = 0;
    bool stopped_as_surplus = false, stopped_for_drain = false;
    vec_each (change, &batch->changes) {
        const struct allocation *after = change->after;
        if (change->table != &allocations_table || !after)
            continue;
        stopped_for_update +=
            is_up(world, change->before) && text_equal(after->desired_description, STOP_UPDATED);
        stopped_as_surplus |= change->before && is_up(world, change->before) &&
                              !allocation_is_canary(after) &&
                              allocation_is_serving(change->before, world->cluster.now) &&
                              text_equal(after->desired_description, STOP_NOT_NEEDED);
        const struct allocation *before = change->before;
        if (is_up(world, before) && is_paced_move(before, after) && before->hands_over)
            check_hand_over(world, batch, before);
        else if (is_up(world, before) && is_paced_move(before, after))
            stopped_for_drain = true;
        if (after->client_status == CLIENT_RUNNING &&
            (allocation_verdict(after) == VERDICT_HEALTHY ||
             (text_is_empty(after->deployment_id) && !after->awaits_verdict)))
            dict_put(&world->proven, after->id, world);
        else if (allocation_verdict(after) == VERDICT_UNHEALTHY)
            dict_remove(&world->proven, after->id);
    }
    const struct listing *listing = cluster_listing(&world->cluster, "web");
    stopped_as_surplus = stopped_as_surplus && listing && !listing->job->stop &&
                         listing->job->groups.items[0].update->canary == 0;
    if (!stopped_for_update && !stopped_as_surplus && !stopped_for_drain)
        return;
    seen.planned_stops += stopped_for_update > 0;
    seen.drain_stops += stopped_for_drain;
    int64_t up = 0;
    cursor_each (allocation, struct allocation, state_job_allocations(world->cluster.state, "default", "web"))
        up += is_up(world, allocation) && !allocation_is_canary(allocation);
    const struct task_group *group = &listing->job->groups.items[0];
    require(world,
            !(stopped_for_update || stopped_as_surplus) || up >= group->count - group->update->max_parallel,
            "planned stops exceeded the group's limit");
    /* The drain goes first, and a wider update may follow in its batch. In the states left out, the count may
     * have places that are not to be filled yet. */
    const struct deployment *deployment = cluster_deployment(&world->cluster);
    if (stopped_for_drain && deployment->status != DEPLOYMENT_PAUSED &&
        deployment->status != DEPLOYMENT_FAILED && !deployment_awaits_promotion(deployment))
        require(world, up + stopped_for_update >= group->count - group->migrate->max_parallel,
                "a drain exceeded the group's limit");
}

static void check_counts(const struct world *world)
{
    const struct listing *listing = cluster_listing(&world->cluster, "web");
    if (!listing)
        return;
    const struct deployment *deployment = cluster_deployment(&world->cluster);
    int64_t starting = 0, running = 0, healthy = 0;
    cursor_each (allocation, struct allocation,
                 state_job_allocations(world->cluster.state, "default", "web")) {
        if (!listing_has_version(listing, allocation->job_index))
            continue;
        starting += allocation->client_status == CLIENT_PENDING;
        running += allocation->client_status == CLIENT_RUNNING;
        healthy += deployment && text_equal(allocation->deployment_id, deployment->id) &&
                   !allocation_is_terminal(allocation) && allocation_verdict(allocation) == VERDICT_HEALTHY &&
                   allocation->client_status != CLIENT_UNKNOWN && text_is_empty(allocation->next_allocation);
    }
    const struct group_summary *summary =
        map_find(&state_summary(world->cluster.state, "default", "web")->groups, "g");
    require(world, summary->starting == starting && summary->running == running, "the summary is wrong");
    require(world, !deployment_is_active(deployment) || deployment_group(deployment, "g")->healthy == healthy,
            "the deployment's healthy count is wrong");
}

static void check_drained(const struct world *world, const struct node *node)
{
    seen.drains_completed++;
    cursor_each (allocation, struct allocation, state_node_allocations(world->cluster.state, node->id))
        require(world, allocation_is_terminal(allocation), "a drain completed with work left on its node");
}

static void check_change(const struct world *world, const struct change *change)
{
    if (!change->before || !change->after)
        return;
    if (change->table == &allocations_table) {
        const struct allocation *before = change->before, *after = change->after;
        require(world, !allocation_has_ended(before) || after->client_status == before->client_status,
                "an ended allocation changed its status");
        require(world, before->desired_status == DESIRED_RUN || after->desired_status != DESIRED_RUN,
                "a stopped allocation came back");
        seen.reinstated += allocation_is_superseded(before) && text_is_empty(after->next_allocation);
        seen.outlived +=
            allocation_is_superseded(before) && text_equal(after->desired_description, STOP_RECONNECTED);
    } else if (change->table == &nodes_table) {
        const struct node *before = change->before, *after = change->after;
        if (before->drain && after->last_drain->status == DRAIN_STATUS_COMPLETE)
            check_drained(world, after);
    } else if (change->table == &deployments_table) {
        const struct deployment *before = change->before, *after = change->after;
        require(world, deployment_is_active(before), "an ended deployment changed");
        seen.successes += after->status == DEPLOYMENT_SUCCESSFUL;
        seen.failures += after->status == DEPLOYMENT_FAILED;
        seen.promotions += deployment_awaits_promotion(before) && !deployment_awaits_promotion(after);
    }
}

static void on_applied(struct cluster *cluster, const struct batch *batch)
{
    struct world *world = CONTAINER_OF(cluster, struct world, cluster);
    vec_each (change, &batch->changes)
        check_change(world, change);
    check_budget(world, batch);
    check_counts(world);
}

static void check_ledger(struct world *world)
{
    AUTO(scheduler_close) struct scheduler fresh;
    scheduler_open(&fresh, world->cluster.state);
    vec_each (node, &world->fleet.nodes) {
        const struct usage *kept = ledger_usage(&world->cluster.scheduler.ledger, node->id.text);
        const struct usage *counted = ledger_usage(&fresh.ledger, node->id.text);
        require(world,
                kept->live.memory_mb == counted->live.memory_mb &&
                    kept->leaving.memory_mb == counted->leaving.memory_mb &&
                    kept->claims.len == counted->claims.len && kept->leavers.len == counted->leavers.len,
                "the ledger has drifted from the allocations");
    }
}

static void submit(struct world *world, struct job *job)
{
    assert_int_equal(
        CLUSTER_TRY(&world->cluster, job_register(&tx, &(struct job_registration){job}, &outcome, NULL)), 0);
    record_unref(job);
}

static void submit_web(struct world *world)
{
    AUTO(free_text)
    char *group = text_format(
        "%s\nmigrate { max_parallel = %d }\ncount = %d\nnetwork {\n port \"p\" {}\n}\nreschedule { delay = "
        "\"5s\" }\n"
        "update {\n max_parallel = %d\n canary = %d\n auto_promote = %s\n auto_revert = %s\n"
        " healthy_deadline = \"30s\"\n progress_deadline = \"1m\"\n}\nservice {\n name = "
        "\"web\"\n tags = [\"%d\"]\n}",
        disconnect_settings[world->seed % ARRAY_LEN(disconnect_settings)], 1 + (int)below(world, 2),
        world->count, world->max_parallel, world->canary, world->canary && below(world, 2) ? "true" : "false",
        below(world, 2) ? "true" : "false", world->tag);
    submit(world, web_job("", group, "resources { memory = 200 }", world->release));
}

static void edit_web(struct world *world)
{
    world->release += below(world, 3) > 0;
    world->tag += (int)below(world, 2);
    if (below(world, 3) == 0) {
        world->count = (int)below(world, 7) * world->scale;
        world->max_parallel = 1 + (int)below(world, 3);
        world->canary = below(world, 2) ? 0 : 1 + (int)below(world, 3);
    }
    submit_web(world);
}

/* Others, which compete for memory and for one static port. */
static void edit_neighbour(struct world *world)
{
    static const char *const names[] = {"service", "batch", "system"};
    const char *name = names[below(world, ARRAY_LEN(names))];
    if (below(world, 3) == 0) {
        CLUSTER_TRY(
            &world->cluster,
            job_deregister(&tx, &(struct job_removal){"default", name, below(world, 2)}, &outcome, NULL));
        return;
    }
    AUTO(free_text) char *type = text_format("type = \"%s\"", name);
    AUTO(free_text) char *task = text_format("resources { memory = %d }", 100 * (1 + (int)below(world, 5)));
    struct job *job = web_job(type, "network {\n port \"p\" { static = 80 }\n}", task, (int)below(world, 2));
    text_set(&job->id, name);
    submit(world, job);
}

static const struct allocation *any_allocation(struct world *world)
{
    const struct allocation *chosen = NULL;
    uint64_t offered = 0;
    cursor_each (allocation, struct allocation, state_job_allocations(world->cluster.state, "default", "web"))
        if (!allocation_is_terminal(allocation) && allocation->client_status != CLIENT_UNKNOWN &&
            below(world, ++offered) == 0)
            chosen = allocation;
    return chosen;
}

/* Many of these are refused, as they would be for a person. */
static void operate(struct world *world)
{
    struct cluster *c = &world->cluster;
    const struct listing *listing = cluster_listing(c, "web");
    const struct deployment *deployment = listing ? cluster_deployment(c) : NULL;
    const struct allocation *allocation = any_allocation(world);
    if (!deployment || !allocation)
        return;
    int64_t count = (int64_t)below(world, 7);
    switch (below(world, 12)) {
    case 0:
        CLUSTER_TRY(c, deployment_pause(&tx, deployment->id, deployment->status == DEPLOYMENT_RUNNING,
                                        &outcome, NULL));
        return;
    case 1:
        CLUSTER_TRY(c, deployment_fail(&tx, deployment->id, &outcome, NULL));
        return;
    case 2:
        CLUSTER_TRY(c, job_scale(&tx, "default", "web", "g", &(struct scaling_event){.count = &count},
                                 &outcome, NULL));
        return;
    case 3:
        CLUSTER_TRY(c, job_revert(&tx, "default", "web", listing->job->version - below(world, 4), NULL,
                                  &outcome, NULL));
        return;
    case 4:
        CLUSTER_TRY(c, allocation_stop(&tx, allocation->id, false, &outcome, NULL));
        return;
    case 5:
        CLUSTER_TRY(
            c, job_deregister(&tx, &(struct job_removal){"default", "web", below(world, 2)}, &outcome, NULL));
        return;
    case 6:
        CLUSTER_TRY(c, (restart_slot_take(&tx, allocation), 0));
        return;
    default:
        CLUSTER_TRY(c, deployment_promote(&tx, deployment->id, NULL, &outcome, NULL));
    }
}

/* As the store does when a sync fails. */
static void fail_a_write(struct world *world)
{
    struct cluster *c = &world->cluster;
    AUTO(transaction_clear) struct transaction tx = cluster_begin(c);
    scheduler_step(&c->scheduler, &tx);
    transaction_finish(&tx);
    for (int pass = 0; pass < 2; pass++) {
        batch_apply(&tx.batch, c->state);
        scheduler_observe(&c->scheduler, c->state, &tx.batch);
        batch_reverse(&tx.batch);
    }
    scheduler_retry_blocked(&c->scheduler);
}

static void collect(struct world *world)
{
    AUTO(collection_clear) struct collection collection = {.retention.node = NANOS_NEVER};
    for (bool is_complete = false; !is_complete;)
        CLUSTER_TRY(&world->cluster, (is_complete = collection_step(&collection, &tx), 0));
    world->fleet.collected_index = state_index(world->cluster.state);
}

static void set_drain(struct world *world, const struct fleet_node *node, const struct drain_spec *spec)
{
    CLUSTER_TRY(&world->cluster, node_set_drain(&tx, node->id.text, &(struct drain_order){spec, true}, NULL));
}

static void trouble_a_node(struct world *world)
{
    static const nanos deadlines[] = {-SECOND, 0, 30 * SECOND, 3 * MINUTE, 3 * MINUTE};
    struct fleet_node *node = &world->fleet.nodes.items[below(world, world->fleet.nodes.len)];
    const struct node *known = state_node(world->cluster.state, node->id.text);
    uint64_t die = below(world, 200);
    if (die < 4 || (die < 30 && node->cut_off_since))
        node->cut_off_since = node->cut_off_since ? 0 : world->cluster.now;
    else if (die < 9)
        set_drain(world, node, &(struct drain_spec){deadlines[below(world, ARRAY_LEN(deadlines))]});
    else if (die == 9)
        fleet_replace_node(&world->fleet, node);
    else if (die < (known->drain ? 15 : 80) && known->eligibility == NODE_INELIGIBLE)
        set_drain(world, node, NULL);
}

static void make_trouble(struct world *world)
{
    for (int i = 0; i < world->scale; i++)
        trouble_a_node(world);
    uint64_t die = below(world, 100);
    if (die < 5)
        edit_web(world);
    else if (die < 9)
        edit_neighbour(world);
    else if (die < 21)
        operate(world);
    else if (die < 25)
        fleet_crash_something(&world->fleet);
    else if (die < 27)
        collect(world);

    if (below(world, 8) == 0)
        fail_a_write(world);
    if (below(world, 40) == 0) {
        cluster_step(&world->cluster);
        cluster_restart(&world->cluster);
    }
}

static void tick(struct world *world, bool with_trouble)
{
    world->cluster.now += TICK;
    if (with_trouble)
        make_trouble(world);
    /* The scheduler is sometimes behind when nodes call. */
    if (!with_trouble || below(world, 4))
        cluster_settle(&world->cluster);
    const char *fault = fleet_tick(&world->fleet);
    require(world, !fault, fault);
}

static void pass_quietly(struct world *world, nanos duration)
{
    for (nanos end = world->cluster.now + duration; world->cluster.now < end;)
        tick(world, false);
    cluster_settle(&world->cluster);
    check_ledger(world);
}

static void check_verdict(const struct world *world)
{
    const struct deployment *deployment =
        cluster_listing(&world->cluster, "web") ? cluster_deployment(&world->cluster) : NULL;
    if (!deployment || deployment->status != DEPLOYMENT_RUNNING)
        return;
    const struct deployment_group *group = deployment_group(deployment, "g");
    bool wants_promotion =
        deployment_group_awaits_promotion(group) && deployment_group_is_ready(group) && !group->auto_promote;
    require(world, wants_promotion || group->placed == 0,
            "a deployment neither reached a verdict nor waits for a person");
}

/* With every node back, nothing is in doubt and nothing is left half done. */
static void check_recovery(struct world *world)
{
    cursor_each (node, struct node, state_all(world->cluster.state, &nodes_table))
        require(world, !node->next_loss_at && !(node->drain && node->drain->force_deadline),
                "a node is still waited for, or its drain outlasted the deadline");
    int64_t live = 0;
    cursor_each (allocation, struct allocation,
                 state_job_allocations(world->cluster.state, "default", "web")) {
        require(world,
                allocation->client_status != CLIENT_UNKNOWN &&
                    (!allocation_is_superseded(allocation) || allocation->hands_over),
                "an allocation and its replacement both run after a partition");
        live += !allocation_is_terminal(allocation) && !allocation_is_canary(allocation) &&
                !allocation->hands_over;
    }
    const struct listing *listing = cluster_listing(&world->cluster, "web");
    require(world, live <= (listing ? listing->job->groups.items[0].count : 0),
            "there are more instances than wanted");
    vec_each (node, &world->fleet.nodes)
        set_drain(world, node, NULL);
}

/* A drain of a healthy job needs no deadline. */
static void check_drain(struct world *world)
{
    const struct fleet_node *busiest = world->fleet.nodes.items;
    vec_each (node, &world->fleet.nodes)
        if (ledger_usage(&world->cluster.scheduler.ledger, node->id.text)->live.memory_mb >
            ledger_usage(&world->cluster.scheduler.ledger, busiest->id.text)->live.memory_mb)
            busiest = node;
    set_drain(world, busiest, &(struct drain_spec){0});
    pass_quietly(world, 3 * MINUTE);
    require(world, !state_node(world->cluster.state, busiest->id.text)->drain, "a drain is stuck");
}

/* Whatever happened before, a good release with room to run ends with exactly its instances. */
static void check_convergence(struct world *world)
{
    struct cluster *c = &world->cluster;
    for (const char *const *name = (const char *const[]){"service", "batch", "system", NULL}; *name; name++)
        CLUSTER_TRY(c, job_deregister(&tx, &(struct job_removal){"default", *name, true}, &outcome, NULL));
    world->release += release_is_broken(world->release + 1) ? 2 : 1;
    world->count = MAX(world->count, 1);
    submit_web(world);
    pass_quietly(world, 50 * SECOND);
    CLUSTER_TRY(c, deployment_promote(&tx, cluster_deployment(c)->id, NULL, &outcome, NULL));
    pass_quietly(world, 4 * MINUTE * world->scale);
    check_drain(world);

    require(world, cluster_deployment(c)->status == DEPLOYMENT_SUCCESSFUL,
            cluster_deployment(c)->status_description);
    AUTO(dict_clear) struct dict names = {0};
    vec_each (node, &world->fleet.nodes)
        vec_each (process, &node->processes)
            if (!client_status_has_ended(process->status))
                require(world,
                        process->allocation->job_index == cluster_listing(c, "web")->job_index &&
                            !allocation_is_canary(process->allocation) &&
                            !dict_put(&names, process->allocation->name, world),
                        "a process runs that should not");
    require(world, names.len == (size_t)world->count, "the count did not converge");
    size_t batches = c->batches;
    pass_quietly(world, MINUTE);
    require(world, c->batches == batches, "the servers write while at rest");
}

static void simulate(uint64_t seed)
{
    bool is_large = seed % 8 == 0;
    struct world world = {
        .cluster = cluster_new(seed), .seed = seed, .scale = is_large ? 4 : 1, .max_parallel = 1};
    world.count = 4 * world.scale;
    world.fleet = (struct fleet){.cluster = &world.cluster, .random = {{seed, 2}}};
    world.cluster.applied = on_applied;
    for (int i = 0; i < (is_large ? MANY_NODES : FEW_NODES); i++)
        fleet_add_node(&world.fleet);
    submit_web(&world);
    for (int i = 0; i < TICKS_OF_TROUBLE; i++)
        tick(&world, true);
    vec_each (node, &world.fleet.nodes)
        node->cut_off_since = 0;
    pass_quietly(&world, 8 * MINUTE * (is_large ? 2 : 1));
    check_verdict(&world);
    check_recovery(&world);
    check_convergence(&world);
    seen.given_up += world.fleet.given_up;

    dict_clear(&world.proven);
    fleet_clear(&world.fleet);
    cluster_clear(&world.cluster);
}

TEST(budgets_hold_and_deployments_end_under_random_trouble)
{
    uint64_t seed, seeds = DEFAULT_SEEDS;
    if (text_to_uint(getenv("SIM_SEED"), &seed)) {
        simulate(seed);
        return;
    }
    text_to_uint(getenv("SIM_SEEDS"), &seeds);
    for (seed = 1; seed <= seeds; seed++)
        simulate(seed);
    assert_true(seen.planned_stops > seeds && seen.successes > seeds && seen.failures > 0 &&
                seen.promotions > 0);
    assert_true(seen.drain_stops > 0 && seen.hand_overs > 0 && seen.drains_completed > seeds &&
                seen.reinstated > 0 && seen.outlived > 0 && seen.given_up > 0);
}
