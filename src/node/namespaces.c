#include "node/namespaces.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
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

struct creation {
    const char *path;
    struct error *err;
    int result;
};

static void *create_on_thread(void *argument)
{
    struct creation *creation = argument;
    creation->result = enter_new_namespace(creation->path, creation->err);
    return NULL;
}

int namespace_create(const char *path, const char *source, struct error *err)
{
    if (directory_make(NAMESPACE_DIRECTORY, 0755, err) < 0)
        return -1;
    AUTO(close_fd) int mount_point = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0444);
    if (mount_point < 0)
        return error_errno(err, "make \"%s\"", path);
    if (source)
        return bind_namespace(source, path, err);

    /* On a thread that then ends, so that no worker can be left in the wrong namespace. */
    struct creation creation = {path, err, -1};
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, create_on_thread, &creation)))
        return error_errno(err, "start a thread");
    pthread_join(thread, NULL);
    return creation.result;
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
