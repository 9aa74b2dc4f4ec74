// compilers: a64-clang rv-clang
// options: --cores 3
// prints: 3 cores, 3 processors
// prints: /sys/devices/system/cpu/online: 0-2
// prints: /sys/devices/system/cpu/cpu2/topology/core_id: 2
// prints: /sys/devices/system/cpu/cpu3/topology/core_id: absent
// prints: /proc/self/mem: absent
// prints: /proc/self/environ: absent
// prints: /dev/fd/../mem: absent
// prints: link: absent
// prints: folder/status: absent
// prints: folder/root/dev/null: absent
// prints: /dev/../proc/self/environ: absent
// prints: a minute's sleep takes 60 s, from 1735689600
// prints: shortening a mapped file, and its own: -1 -1
// prints: 20 MiB of stack after raising its limit: 1
// prints: fork, exec and socket: -1 -1 -1
// The guest sees the simulated machine, and nothing of the host or of sim.
#define _GNU_SOURCE
#include "common.h"
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static void show(const char *path) {
  char line[100] = "absent\n";
  FILE *file = fopen(path, "r");
  if (file && !fgets(line, sizeof line, file)) strcpy(line, "empty\n");
  printf("%s: %s", path, line);
}

OPAQUE static int use_stack(void) {
  volatile char deep[20 << 20];
  return deep[sink & 0] = 1;
}

int main(void) {
  char line[2000];
  int processors = 0;
  for (FILE *file = fopen("/proc/cpuinfo", "r"); fgets(line, sizeof line, file);) processors += !strncmp(line, "processor", 9);
  printf("%ld cores, %d processors\n", sysconf(_SC_NPROCESSORS_ONLN), processors);
  show("/sys/devices/system/cpu/online");
  show("/sys/devices/system/cpu/cpu2/topology/core_id");
  show("/sys/devices/system/cpu/cpu3/topology/core_id");
  show("/proc/self/mem");
  show("/proc/self/environ");
  show("/dev/fd/../mem");
  if (symlink("/proc/self/mem", "link")) return 1;
  show("link");
  if (symlink("/proc/self", "folder")) return 1;
  show("folder/status"), show("folder/root/dev/null"), show("/dev/../proc/self/environ");
  if (unlink("folder")) return 1;
  unlink("link");

  long start = time(0);
  sleep(60);
  printf("a minute's sleep takes %ld s, from %ld\n", time(0) - start, start);
  // The reports of all tiers are compared, so the number of these turns must be the same in every run.
  unsigned short turns;
  if (getrandom(&turns, sizeof turns, 0) != sizeof turns) return 2;
  TIMES(turns) sink++;

  int file = open("large", O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, 1 << 20) || unlink("large")) return 3;
  volatile char *view = mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE, file, 0);
  printf("shortening a mapped file, and its own: %d", ftruncate(file, 0));
  printf(" %d\n", truncate("/proc/self/exe", view[9999]));

  if (setrlimit(RLIMIT_STACK, &(struct rlimit){32 << 20, RLIM_INFINITY})) return 4;
  printf("20 MiB of stack after raising its limit: %d\n", use_stack());

  printf("fork, exec and socket: %d", fork());
  printf(" %d", execl("absent", "absent", (char *)0));
  printf(" %d\n", socket(AF_UNIX, SOCK_STREAM, 0));
}
