// Runs a loop whose iterations several threads can share. If the iterations would leave threads idle, some
// are cut into shares. Whole iterations and shares are then the units of an ordinary launch, in such an order
// that each thread's run has its whole iterations first and its shares last.
#include "internal.h"

enum {
  ENOUGH_ROUNDS = 16,   // after so many, an idle last one costs too little to matter
  LONG_ITERATION = 256, // in shares that it would pay for: so many make up for a slow start
  // What a share costs beyond its grains, in quarters of one: all that share columns pack the same B, and all
  // that share rows read the same A.
  QUARTERS = 4,
  ROWS_OVERHEAD = 12,
  COLUMNS_OVERHEAD = 1,
};

// Into how many parts an iteration is cut each way.
typedef struct Cut {
  int rows, columns;
} Cut;

typedef struct Plan {
  tile_rt_shared_task *task;
  const void *captured;
  int threads;
  int rounds;    // whole iterations for each thread
  int remainder; // the iterations after those, which are cut
  Cut cut;
} Plan;

static int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static int cut_shares(Cut cut) {
  return cut.rows * cut.columns;
}

static int64_t cut_time(Cut cut, const tile_rt_offer *offer, int iterations, int threads) {
  return ceil_div((int64_t)iterations * cut_shares(cut), threads) *
         (QUARTERS * ceil_div(offer->rows, cut.rows) + ROWS_OVERHEAD) *
         (QUARTERS * ceil_div(offer->columns, cut.columns) + COLUMNS_OVERHEAD);
}

// The one with which so many equal iterations end soonest.
static Cut cut_choose(const tile_rt_offer *offer, int iterations, int threads) {
  int most = offer->shares < threads ? (int)offer->shares : threads;
  Cut best = {1, 1};
  int64_t least = cut_time(best, offer, iterations, threads);
  for (Cut cut = best; cut.rows <= offer->rows && cut.rows <= most; cut.rows++) {
    for (cut.columns = 1; cut.columns <= offer->columns && cut_shares(cut) <= most; cut.columns++) {
      int64_t time = cut_time(cut, offer, iterations, threads);
      if (time >= least) continue;
      least = time;
      best = cut;
    }
  }
  return best;
}

// If a few large iterations lie among small ones, it is not known which they are, so all are cut. False if
// none is.
static bool plan_make(Plan *plan, const tile_rt_offer *offer, int64_t count) {
  int threads = plan->threads;
  if (threads == 1 || count < 1 || count >= (int64_t)ENOUGH_ROUNDS * threads) return false;
  if (offer->large > 0 && offer->large < count && offer->large / 2 < threads) {
    plan->remainder = (int)count;
    plan->cut = cut_choose(offer, (int)offer->large, threads);
    if (cut_shares(plan->cut) > 1) return true;
  }
  plan->rounds = (int)count / threads;
  plan->remainder = (int)count % threads;
  if (!plan->remainder) return false;
  plan->cut = cut_choose(offer, plan->remainder, threads);
  return cut_shares(plan->cut) > 1;
}

// The first run of a launch that reaches a unit. The longer runs come first.
static int run_of_unit(int unit, int units, int runs) {
  int length = units / runs, longer = units % runs;
  return unit < longer * (length + 1) ? unit / (length + 1) : (unit - longer) / length;
}

static int plan_units(const Plan *plan) {
  return plan->threads * plan->rounds + plan->remainder * cut_shares(plan->cut);
}

// The same share of consecutive iterations comes together, so that a thread can keep its packs.
static tile_status unit_run(const Plan *plan, void *frame, int unit) {
  int units = plan_units(plan), run = run_of_unit(unit, units, plan->threads);
  int longer = units % plan->threads;
  int place = unit - run * (units / plan->threads) - (run < longer ? run : longer);
  int64_t iteration = (int64_t)run * plan->rounds + place, share = 0;
  if (place >= plan->rounds) {
    int number = unit - (run + 1) * plan->rounds, part = number / plan->remainder;
    iteration = (int64_t)plan->threads * plan->rounds + number % plan->remainder;
    share = tile_rt_share(part % plan->cut.rows, plan->cut.rows, part / plan->cut.rows, plan->cut.columns);
  }
  return plan->task(plan->captured, frame, iteration, iteration + 1, share);
}

static tile_status units_run(const void *plan, void *frame, int64_t begin, int64_t end) {
  tile_status status = TILE_OK;
  for (; status == TILE_OK && begin < end; begin++) status = unit_run(plan, frame, (int)begin);
  return status;
}

static tile_status iterations_run(const void *argument, void *frame, int64_t begin, int64_t end) {
  const Plan *plan = argument;
  return plan->task(plan->captured, frame, begin, end, 0);
}

// A sleeping worker comes late and starts slowly, which makes a short loop slower than it is without help. So
// a burst of short loops wakes more workers only once it has lasted as long as they then stay awake.
static _Thread_local struct {
  int64_t start, end;
} burst;

static bool needs_a_wake(const Plan *plan, int64_t count) {
  int jobs = plan_units(plan) < plan->threads ? plan_units(plan) : plan->threads;
  return jobs > count && jobs > 1 + tile_pool_workers_awake();
}

static bool burst_has_lasted(void) {
  int64_t now = nanoseconds();
  if (now - burst.end > SPIN_NANOSECONDS) burst.start = now;
  return now - burst.start > SPIN_NANOSECONDS;
}

// Kept out of line, so that one small iteration does not pay for its stack frame.
__attribute__((noinline)) static tile_status launch_planned(void *frame, tile_rt_shared_task *task,
                                                            const void *captured, int64_t count,
                                                            const tile_rt_offer *offer) {
  tile_executor executor = tile_current_executor();
  Plan plan = {.task = task, .captured = captured, .threads = executor.threads};
  bool shares =
      offer->shares > 1 && plan_make(&plan, offer, count) && (executor.run || !tile_pool_is_acquired());
  bool is_in_burst = shares && !executor.run && offer->shares < LONG_ITERATION && needs_a_wake(&plan, count);
  if (is_in_burst) shares = burst_has_lasted();
  tile_status status = shares ? tile_rt_launch2(frame, units_run, &plan, plan_units(&plan))
                              : tile_rt_launch2(frame, iterations_run, &plan, count);
  if (is_in_burst) burst.end = nanoseconds();
  return status;
}

tile_status tile_rt_launch_shared(void *frame, tile_rt_shared_task *task, const void *captured, int64_t count,
                                  const tile_rt_offer *offer) {
  if (count != 1 || offer->shares > 1) return launch_planned(frame, task, captured, count, offer);
  const Frame *caller = frame_of(frame);
  memory_begin_loop(caller->task_memory, caller->task_bytes);
  return task(captured, caller->task_memory, 0, 1, 0);
}
