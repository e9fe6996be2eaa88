/* The task that end-to-end tests run: one process that says what happens to it, and when.
 *
 *   --log FILE          append events there too; they always go to standard error
 *   --port N            answer HTTP (and so TCP checks) on that port; may be repeated
 *   --address IP        listen there instead of on every IPv4 and IPv6 address
 *   --listen-delay S    wait before listening
 *   --fail-file FILE    answer 500 while FILE exists; if it holds a path, for that path only
 *   --log-requests      add an event for each request, with its Host header
 *   --lines N           print N numbered lines on standard output at the start
 *   --tick S            print one more numbered line every S seconds
 *   --exit-after S      exit unasked
 *   --exit-delay S      take that long to exit after SIGTERM or SIGINT
 *   --exit-code N       exit with N instead of 0
 *
 * An event is a line: seconds on the monotonic clock, pid, allocation, task, kind and detail. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_PORTS = 8,
    MAX_SOCKETS = 64,
    REQUEST_BYTES = 4096,
    EXIT_USAGE = 64
};

struct options {
    const char *address, *fail_file;
    int ports[MAX_PORTS], port_count;
    double listen_delay, tick, exit_after, exit_delay;
    long lines;
    int exit_code;
    bool log_requests;
};

struct peer {
    enum {
        PEER_SIGNALS,
        PEER_LISTENER,
        PEER_CLIENT
    } kind;
    char request[REQUEST_BYTES];
    size_t length;
};

static struct options options = {.address = "::", .tick = INFINITY, .exit_after = INFINITY};
static int log_file = -1;
static struct pollfd sockets[MAX_SOCKETS];
static struct peer peers[MAX_SOCKETS];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "-";
}

__attribute__((format(printf, 1, 2))) static void event(const char *format, ...)
{
    char text[REQUEST_BYTES / 2], line[REQUEST_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(line, sizeof line, "%.6f %d %s %s %s\n", now(), getpid(), variable("NOMAD_ALLOC_ID"),
             variable("NOMAD_TASK_NAME"), text);
    if (log_file >= 0 && write(log_file, line, strlen(line)) < 0)
        err(EXIT_USAGE, "log file");
    fputs(line, stderr);
}

static double number(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end)
        errx(EXIT_USAGE, "\"%s\" is not a number", text);
    return value;
}

static void set_option(int option, const char *value)
{
    switch (option) {
    case 'l':
        log_file = open(value, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
        if (log_file < 0)
            err(EXIT_USAGE, "%s", value);
        break;
    case 'p':
        if (options.port_count == MAX_PORTS)
            errx(EXIT_USAGE, "more than %d ports", MAX_PORTS);
        options.ports[options.port_count++] = (int)number(value);
        break;
    case 'a':
        options.address = value;
        break;
    case 'w':
        options.listen_delay = number(value);
        break;
    case 'f':
        options.fail_file = value;
        break;
    case 'r':
        options.log_requests = true;
        break;
    case 'n':
        options.lines = (long)number(value);
        break;
    case 't':
        options.tick = number(value);
        break;
    case 'x':
        options.exit_after = number(value);
        break;
    case 'd':
        options.exit_delay = number(value);
        break;
    case 'c':
        options.exit_code = (int)number(value);
        break;
    default:
        exit(EXIT_USAGE);
    }
}

static void parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"log", required_argument, NULL, 'l'},        {"port", required_argument, NULL, 'p'},
        {"address", required_argument, NULL, 'a'},    {"listen-delay", required_argument, NULL, 'w'},
        {"fail-file", required_argument, NULL, 'f'},  {"log-requests", no_argument, NULL, 'r'},
        {"lines", required_argument, NULL, 'n'},      {"tick", required_argument, NULL, 't'},
        {"exit-after", required_argument, NULL, 'x'}, {"exit-delay", required_argument, NULL, 'd'},
        {"exit-code", required_argument, NULL, 'c'},  {0},
    };
    /* What follows the options is ignored, so the app can stand in for an image's entry point. */
    for (int option; (option = getopt_long(argc, argv, "+", known, NULL)) != -1;)
        set_option(option, optarg);
}

static void watch(int fd, int kind)
{
    for (int i = 0; i < MAX_SOCKETS; i++) {
        if (sockets[i].fd < 0) {
            sockets[i] = (struct pollfd){.fd = fd, .events = POLLIN};
            peers[i].kind = kind;
            peers[i].length = 0;
            return;
        }
    }
    close(fd);
}

static void listen_on(int port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, options.address, &address.v4.sin_addr) == 1)
        address.v4.sin_family = AF_INET;
    else if (inet_pton(AF_INET6, options.address, &address.v6.sin6_addr) != 1)
        errx(EXIT_USAGE, "\"%s\" is not an IP address", options.address);

    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &address.any, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        err(EXIT_USAGE, "port %d", port);
    watch(fd, PEER_LISTENER);
    event("listen %d", port);
}

static bool is_failing(const char *target)
{
    FILE *file = options.fail_file ? fopen(options.fail_file, "re") : NULL;
    if (!file)
        return false;
    char path[256];
    bool failing = fscanf(file, "%255s", path) != 1 || strcmp(path, target) == 0;
    fclose(file);
    return failing;
}

static void answer(int fd, const char *request)
{
    char method[16] = "", target[1024] = "", host[256] = "-";
    sscanf(request, "%15s %1023s", method, target);
    const char *header = strcasestr(request, "\r\nHost:");
    if (header)
        sscanf(header + strlen("\r\nHost:"), "%255s", host);
    if (options.log_requests)
        event("request %s %s %s", method, target, host);

    const char *body = variable("NOMAD_ALLOC_ID");
    dprintf(fd, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
            is_failing(target) ? "500 Internal Server Error" : "200 OK", strlen(body), body);
}

static void read_request(struct pollfd *client, struct peer *peer)
{
    ssize_t got = read(client->fd, peer->request + peer->length, REQUEST_BYTES - 1 - peer->length);
    if (got > 0) {
        peer->length += (size_t)got;
        peer->request[peer->length] = '\0';
        if (!strstr(peer->request, "\r\n\r\n"))
            return;
        answer(client->fd, peer->request);
    }
    close(client->fd);
    client->fd = -1;
}

/* Returns whether the signal asks the task to stop. */
static bool read_signal(int fd)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        err(EXIT_USAGE, "signalfd");
    if (info.ssi_signo != SIGPIPE)
        event("signal SIG%s", sigabbrev_np((int)info.ssi_signo));
    return info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
}

/* Serves whatever is ready before `deadline`. Returns whether the task was asked to stop. */
static bool serve(double deadline)
{
    double seconds = fmax(deadline - now(), 0);
    if (poll(sockets, MAX_SOCKETS, isinf(seconds) ? -1 : (int)(seconds * 1000) + 1) <= 0)
        return false;
    bool stop = false;
    for (int i = 0; i < MAX_SOCKETS; i++) {
        if (!sockets[i].revents)
            continue;
        if (peers[i].kind == PEER_SIGNALS)
            stop = read_signal(sockets[i].fd);
        else if (peers[i].kind == PEER_LISTENER)
            watch(accept(sockets[i].fd, NULL, NULL), PEER_CLIENT);
        else
            read_request(&sockets[i], &peers[i]);
    }
    return stop;
}

static void print_lines(long count)
{
    static long printed;
    for (long i = 0; i < count; i++)
        printf("line %ld\n", ++printed);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int i = 0; i < MAX_SOCKETS; i++)
        sockets[i].fd = -1;
    watch(signalfd(-1, &signals, 0), PEER_SIGNALS);

    parse_options(argc, argv);
    event("start");
    double listen_at = now() + options.listen_delay, tick_at = now() + options.tick;
    double exit_at = now() + options.exit_after;
    print_lines(options.lines);

    while (now() < exit_at) {
        if (now() >= listen_at) {
            for (int i = 0; i < options.port_count; i++)
                listen_on(options.ports[i]);
            listen_at = INFINITY;
        }
        if (now() >= tick_at) {
            print_lines(1);
            tick_at = now() + options.tick;
        }
        if (serve(fmin(exit_at, fmin(listen_at, tick_at))))
            exit_at = fmin(exit_at, now() + options.exit_delay);
    }
    event("exit %d", options.exit_code);
    return options.exit_code;
}
