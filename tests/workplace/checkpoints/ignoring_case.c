/* Preloaded, it makes look-ups ignore case and keeps names as they were made, as a Mac's disk does. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *spelled(int at, const char *path, char *out) {
    strncpy(out, path, PATH_MAX - 1)[PATH_MAX - 1] = 0;
    for (char *name = out, *end; *name; name = *end ? end + 1 : end) {
        end = strchrnul(name, '/');
        char first = *name;
        *name = 0;
        int folder = syscall(SYS_openat, at, name == out ? "." : out, O_DIRECTORY);
        *name = first;
        DIR *entries = folder < 0 ? NULL : fdopendir(folder);
        if (!entries) continue;
        for (struct dirent *each; (each = readdir(entries));)
            if (strlen(each->d_name) == end - name && !strncasecmp(each->d_name, name, end - name))
                memcpy(name, each->d_name, end - name);
        closedir(entries);
    }
    return out;
}

/* Under other names in C, since the headers declare these with their own types. */
#define WRAP(name, at, parameters, ...)                    \
    long wrapped_##name parameters __asm__(#name);         \
    long wrapped_##name parameters {                       \
        char out[PATH_MAX];                                \
        path = spelled(at, path, out);                     \
        long(*real) parameters = dlsym(RTLD_NEXT, #name);  \
        return real(__VA_ARGS__);                          \
    }
#define PLAIN(name) WRAP(name, AT_FDCWD, (const char *path, long a, long b), path, a, b)
#define AT(name) WRAP(name, at, (int at, const char *path, long a, long b), at, path, a, b)

PLAIN(open) PLAIN(open64) PLAIN(stat) PLAIN(stat64) PLAIN(lstat) PLAIN(lstat64) PLAIN(access)
PLAIN(opendir) PLAIN(mkdir) PLAIN(rmdir) PLAIN(unlink)
AT(openat) AT(openat64) AT(fstatat) AT(fstatat64) AT(mkdirat) AT(unlinkat)
