// llama.cpp asks its evaluation callback about every node of every graph. This answers without calling into Python.

#include <string.h>

#include "nodes.h"

// Set by native/llama/taps.py, for one call to llama.cpp.
EXPORTED const char **quartet_watched;    // the names of the tensors that are wanted; the last is NULL
EXPORTED bool (*quartet_show)(Tensor *);  // is given each of them, and says whether to go on

EXPORTED bool quartet_on_node(Tensor *node, bool asking, void *unused) {
    if (!asking) return quartet_show(node);
    for (const char **name = quartet_watched; name && *name; name++)
        if (!strcmp(*name, node->name)) return true;
    return false;
}
