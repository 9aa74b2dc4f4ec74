// Runs the kernel that it is linked with, and then that of each plug-in in turn.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int kernel(int size);

int main(int count, char **arguments) {
  if (count < 3 || strcmp(arguments[1], "--size")) return 2;
  int size = atoi(arguments[2]), is_wrong = kernel(size) != size;
  for (int i = 3; i < count; i++) {
    void *plugin = dlopen(arguments[i], RTLD_LAZY);
    is_wrong |= ((int (*)(int))dlsym(plugin, "kernel"))(size) != size;
    dlclose(plugin);
  }
  return is_wrong;
}
