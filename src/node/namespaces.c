#include "node/namespaces.h"

#include "base/address.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/magic.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NAMESPACE_DIRECTORY "/run/netns"

char *namespace_path_for(const char *allocation_id)
{
    return text_format(NAMESPACE_DIRECTORY "/%s", allocation_id);
}

static int bind_namespace(const char *source, const char *path, struct error *err)
{
    return mount(source, path, NULL, MS_BIND, NULL) < 0
               ? error_errno(err, "mount \"%s\" on \"%s\"", source, path)
               : 0;
}

static int enter_new_namespace(const char *path, struct error *err)
{
    if (unshare(CLONE_NEWNET) < 0)
        return error_errno(err, "make a network namespace");
    AUTO(close_fd) int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0)
        return error_errno(err, "bring the new namespace's loopback up");
    return bind_namespace("/proc/thread-self/ns/net", path, err);
}

/* A visit is made by a thread that then ends, so that no worker can be left in the wrong namespace. */
struct visit {
    int (*task)(const struct visit *visit);
    const char *path;
    struct strlist *addresses;
    struct error *err;
    int result;
};

static void *run_visit(void *argument)
{
    struct visit *visit = argument;
    visit->result = visit->task(visit);
    return NULL;
}

static int pay_visit(struct visit visit)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run_visit, &visit);
    if (errno)
        return error_errno(visit.err, "start a thread");
    pthread_join(thread, NULL);
    return visit.result;
}

static int create_new(const struct visit *visit)
{
    return enter_new_namespace(visit->path, visit->err);
}

static int list_addresses(const struct visit *visit)
{
    AUTO(close_fd) int namespace = open(visit->path, O_RDONLY | O_CLOEXEC);
    struct ifaddrs *all;
    if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0 || getifaddrs(&all) < 0)
        return error_errno(visit->err, "list the addresses in \"%s\"", visit->path);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        struct ip ip;
        if (one->ifa_addr && ip_from_sockaddr(one->ifa_addr, &ip, NULL) && !ip_is_loopback(&ip))
            strlist_add(visit->addresses, ip_text(&ip).text);
    }
    freeifaddrs(all);
    return 0;
}

int namespace_list_addresses(const char *path, struct strlist *addresses, struct error *err)
{
    return pay_visit((struct visit){list_addresses, path, addresses, err});
}

int namespace_create(const char *path, const char *source, struct error *err)
{
    if (directory_make(NAMESPACE_DIRECTORY, 0755, err) < 0)
        return -1;
    AUTO(close_fd) int mount_point = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0444);
    if (mount_point < 0)
        return error_errno(err, "make \"%s\"", path);
    return source ? bind_namespace(source, path, err)
                  : pay_visit((struct visit){create_new, path, .err = err});
}

bool namespace_exists(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == NSFS_MAGIC;
}

int namespace_remove(const char *path, struct error *err)
{
    /* `ip netns` binds the directory on itself, which can stack a copy of the mount. */
    while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "remove \"%s\"", path) : 0;
}
