// oneTBB: stream = a flow graph holding one serial, queueing function_node.
// wait_for_all() lets the calling thread run tasks. There are no events.
#include <oneapi/tbb/flow_graph.h>
#include <deque>

struct stream_t;
typedef void *buf_t;
#include "streams.h"

namespace flow = tbb::flow;

struct op {
  op_fn fn;
  void *arg, *src;
  size_t size;
};

struct stream_t {
  flow::graph graph;
  flow::function_node<op> node{graph, flow::serial, [](const op &o) {
                                 if (o.fn)
                                   o.fn(o.arg);
                                 else
                                   memcpy(o.arg, o.src, o.size);
                                 return flow::continue_msg();
                               }};
};

static stream_t *stream_new() { return new stream_t; }
static void stream_free(stream_t *s) { delete s; }
static void stream_op(stream_t *s, op_fn fn, void *arg) { s->node.try_put({fn, arg, nullptr, 0}); }
static void stream_sync(stream_t *s) { s->graph.wait_for_all(); }
static buf_t buf_new(size_t n) { return touched(n); }
static void stream_copy(stream_t *s, buf_t dst, buf_t src, size_t n) { s->node.try_put({nullptr, dst, src, n}); }

// Nearest equivalent: a dependency graph, built whole before it starts.
static void chain(stream_t *a, stream_t *, int n, op_fn fn) {
  std::deque<flow::continue_node<flow::continue_msg>> nodes;
  for (intptr_t i = 0; i < n; i++) {
    nodes.emplace_back(a->graph, [=](flow::continue_msg m) {
      fn(as_arg(i));
      return m;
    });
    if (i) flow::make_edge(nodes[i - 1], nodes[i]);
  }
  nodes[0].try_put({});
  stream_sync(a);
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "tbb");
  return run_stream_workload();
}
