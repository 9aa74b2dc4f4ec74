// compilers: a64-clang rv-clang
// What the manual pages promise of mappings, pipes, descriptors, clocks and masks. QEMU passes these calls to Linux.
#define _GNU_SOURCE
#include "common.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, BOTH = PROT_READ | PROT_WRITE };
#define SHOW(value) (errno = 0, show(#value, (long)(value)))
static void show(const char *text, long value) { printf("%s: %ld%s%s\n", text, value, value == -1 ? ", " : "", value == -1 ? strerror(errno) : ""); }

static int byte_at(int file, off_t offset) {
  char byte;
  return pread(file, &byte, 1, offset) == 1 ? byte : -1;
}

static void shared_mappings(void) {
  int file = open("shared", O_RDWR | O_CREAT | O_TRUNC, 0600);
  SHOW(ftruncate(file, PAGE));
  char *view = mmap(0, PAGE, BOTH, MAP_SHARED, file, 0);
  view[1] = 1;
  SHOW(byte_at(file, 1));
  SHOW(write(file, "\2", 1) + view[0]);
  SHOW(pwrite(file, "\3", 1, 2 * PAGE));
  view = mremap(view, PAGE, 3 * PAGE, MREMAP_MAYMOVE);
  SHOW(view[2 * PAGE]);
  view[PAGE] = 4;
  SHOW(madvise(view, 2 * PAGE, MADV_DONTNEED) + view[PAGE]);
  SHOW(munmap(view, 3 * PAGE) + 100 * byte_at(file, 0) + byte_at(file, PAGE));
  SHOW(msync(view, PAGE, MS_SYNC));

  view = mmap(0, PAGE, BOTH, MAP_SHARED, file, 0);
  SHOW(ftruncate(file, 1) + ftruncate(file, PAGE) + view[1]);
  munmap(view, PAGE);
  view = mmap(0, PAGE, PROT_READ, MAP_SHARED, open("shared", O_RDONLY), 0);
  SHOW(pwrite(file, "\5", 1, 7) + view[7]);
  SHOW(mprotect(view, PAGE, BOTH));
  SHOW(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, open("shared", O_WRONLY), 0));
  SHOW(mmap(0, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0));
}

static void private_mappings(void) {
  char *view = mmap(0, PAGE, BOTH, MAP_PRIVATE, open("shared", O_RDONLY), 0);
  view[7] = 9;
  SHOW(madvise(view, PAGE, MADV_DONTNEED) + view[7]);
  char *room = mmap(0, 2 * PAGE, BOTH, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SHOW(mremap(view, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, room + PAGE) == room + PAGE && room[PAGE + 7] == 5);
#ifdef __aarch64__
  volatile char *tagged = (char *)((unsigned long)room | 0x5aUL << 56);
  TIMES(50000) tagged[i % 8]++;
  SHOW(room[3]);
#endif
}

static int ends[2];
static void *drain(void *total) {
  char buffer[999];
  for (long got; (got = read(ends[0], buffer, sizeof buffer)) > 0;)
    while (got--) *(long *)total += buffer[got];
  return 0;
}

static void long_write(void) {
  static char bytes[300000];
  long total = 0;
  pthread_t reader;
  for (size_t at = 0; at < sizeof bytes; at++) bytes[at] = at % 101;
  SHOW(pipe2(ends, O_CLOEXEC) + fcntl(ends[0], F_GETFD) + fcntl(dup(ends[0]), F_GETFD));
  pthread_create(&reader, 0, drain, &total);
  SHOW(write(ends[1], bytes, sizeof bytes));
  close(ends[1]);
  SHOW(pthread_join(reader, 0) + total);
}

static void names(void) {
  struct stat status;
  struct flock lock = {.l_type = F_WRLCK};
  umask(0);
  int file = open("open to all", O_RDWR | O_CREAT | O_EXCL, 0666);
  SHOW(fstat(file, &status) + (status.st_mode & 0777));
  SHOW(fcntl(file, F_GETLK, &lock) + lock.l_type);
  SHOW(renameat2(AT_FDCWD, "shared", AT_FDCWD, "open to all", RENAME_NOREPLACE));
  SHOW(fstatat(AT_FDCWD, "", &status, AT_EMPTY_PATH) + S_ISDIR(status.st_mode));

  DIR *folder = opendir(".");
  readdir(folder);
  long place = telldir(folder);
  char *second = strdup(readdir(folder)->d_name);
  seekdir(folder, place);
  SHOW(strcmp(readdir(folder)->d_name, second));
  SHOW(unlink("shared") + unlink("open to all"));
}

static void clocks(void) {
  struct timespec time;
  struct rusage usage;
  clock_t before = clock();
  usleep(500000);
  SHOW(clock() - before < CLOCKS_PER_SEC / 4);
  SHOW(getrusage(RUSAGE_CHILDREN, &usage) + usage.ru_utime.tv_usec);
  SHOW(clock_gettime(99, &time));
  struct rlimit limit = {100, 200};
  SHOW(setrlimit(RLIMIT_NOFILE, &limit) + getrlimit(RLIMIT_NOFILE, &limit) + limit.rlim_cur);
}

static void count(int signal) { sink += signal; }
static void masks(void) {
  sigset_t none, user, after;
  sigemptyset(&none), sigemptyset(&user), sigaddset(&user, SIGUSR1);
  signal(SIGUSR1, count);
  sigprocmask(SIG_BLOCK, &user, 0);
  raise(SIGUSR1);
  SHOW(ppoll(0, 0, 0, &none));
  raise(SIGUSR1);
  SHOW(pselect(0, 0, 0, 0, 0, &none));
  SHOW(ppoll(0, 0, &(struct timespec){0, 1000}, &none));
  SHOW(sigprocmask(SIG_BLOCK, 0, &after) + sigismember(&after, SIGUSR1) + sink);
  SHOW(sigaltstack(&(stack_t){.ss_sp = &after, .ss_size = 100}, 0));
}

static void show_value(int signal, siginfo_t *info, void *context) {
  (void)context;
  printf("%d %d %d\n", signal - SIGRTMIN, info->si_code, info->si_value.sival_int);
}

static void queues(void) {
  sigset_t all, before;
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, &before);
  for (int value = 0; value < 4; value++) {
    int signal = SIGRTMIN + (value + 1) % 2;
    sigaction(signal, &(struct sigaction){.sa_sigaction = show_value, .sa_flags = SA_SIGINFO, .sa_mask = all}, 0);
    SHOW(sigqueue(getpid(), signal, (union sigval){value}));
  }
  sigprocmask(SIG_SETMASK, &before, 0);
}

int main(void) { shared_mappings(), private_mappings(), long_write(), names(), clocks(), masks(), queues(); }
