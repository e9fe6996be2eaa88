/* sim SEED                   replays one seed with a trace
 * sim FIRST COUNT            plays those seeds and the pinned ones on all cores, and counts each check's uses
 * sim FIRST COUNT INVARIANT  plays them in turn, until one breaks that invariant
 *
 * Each seed has a process of its own, so that nothing carries over and a crash costs only that seed. */
#include "sim/world/judge.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILURES_MAX = 100,
    SECONDS_A_SEED_MAX = 120,
    SEEDS_FOR_EVERY_CHECK = 1000,
    PROGRESS_EVERY = 10000,
};

static const uint64_t pinned[] = {
#include "sim/world/pinned.def"
};

struct player {
    pid_t pid;
    uint64_t seed;
};

static VEC(struct player) players;
static size_t failures;
static uint64_t sought_invariant;
static bool has_found_it;

static void start_seed(uint64_t seed)
{
    pid_t pid = fork();
    if (pid < 0) {
        perror("sim: fork");
        exit(2);
    }
    if (pid == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS_A_SEED_MAX, SECONDS_A_SEED_MAX});
        story_play(seed, false);
#ifdef __SANITIZE_ADDRESS__
        exit(0); /* Which looks for leaks. */
#else
        _exit(0);
#endif
    }
    vec_push(&players, (struct player){pid, seed});
}

static void await_seed(const char *program)
{
    int status;
    pid_t pid = wait(&status);
    size_t at = 0;
    while (players.items[at].pid != pid)
        at++;
    uint64_t seed = players.items[at].seed;
    vec_remove(&players, at);
    if (status == 0)
        return;
    failures++;
    has_found_it |=
        WIFEXITED(status) && (uint64_t)WEXITSTATUS(status) == EXIT_INVARIANT_BASE + sought_invariant;
    if (WIFSIGNALED(status))
        printf("seed %" PRIu64 " ended with signal %d\n", seed, WTERMSIG(status));
    printf("    replay it with a trace: %s %" PRIu64 "\n", program, seed);
}

static int play_many(const char *program, uint64_t first, uint64_t count)
{
    cpu_set_t cores;
    size_t width =
        !sought_invariant && sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    uint64_t played = 0;
    for (; played < count + ARRAY_LEN(pinned) && failures < FAILURES_MAX && !has_found_it; played++) {
        start_seed(played < count ? first + played : pinned[played - count]);
        if (players.len == width)
            await_seed(program);
        if (played && played % PROGRESS_EVERY == 0)
            printf("%" PRIu64 " seeds so far\n", played);
    }
    while (players.len)
        await_seed(program);
    vec_clear(&players);

    bool is_thorough = failures || judge_report() || count < SEEDS_FOR_EVERY_CHECK;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    printf("%" PRIu64 " seeds, %zu failed, in %.1f s of CPU (%.1f ms a seed)\n", played, failures, seconds,
           1000 * seconds / (double)played);
    return failures || !is_thorough;
}

static int replay(uint64_t seed)
{
    story_play(seed, true);
    printf("seed %" PRIu64 " keeps every invariant\n", seed);
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t first, count;
    setvbuf(stdout, NULL, _IOLBF, 0);
    judge_open();
    if (argc == 4 && text_to_uint(argv[3], &sought_invariant))
        argc--;
    if (argc == 2 && text_to_uint(argv[1], &first))
        return replay(first);
    if (argc == 3 && text_to_uint(argv[1], &first) && text_to_uint(argv[2], &count))
        return play_many(argv[0], first, count);
    fprintf(stderr, "usage: %s SEED | FIRST COUNT [INVARIANT]\n", argv[0]);
    return 2;
}
