// tare.h for C++20. Each method is the C function of the same name, whose contract holds. Options
// are the C structs, less the need to set `struct_size`, and failures are thrown as tare::Error.
#ifndef TARE_HPP
#define TARE_HPP

#include <concepts>
#include <initializer_list>
#include <span>
#include <string>
#include <tare/handle.hpp>
#include <tare/tare.h>

namespace tare {

using Shape = std::vector<tare_dim>;

struct Runtime : Handle<tare_runtime, tare_runtime_retain, tare_runtime_release> {
    using Handle::Handle;
    explicit Runtime(tare_runtime_options options = {})
        : Handle(std::in_place, tare_runtime_create, detail::sized(options)) {
    }

    auto plugins() const {
        return detail::list(tare_runtime_plugin, get());
    }
    auto devices() const {
        return detail::list(tare_runtime_device, get());
    }
    auto pools() const {
        return detail::list(tare_runtime_pool, get());
    }
    const tare_custom *custom(const std::string &name) const {
        return tare_runtime_custom(get(), name.c_str());
    }
    uint64_t reserved_bytes(uint32_t pool = 0) const {
        return tare_runtime_reserved_bytes(get(), pool);
    }
    uint32_t thread_count() const {
        return tare_runtime_thread_count(get());
    }
    void calibrate(uint32_t flags = 0) {
        call(tare_runtime_calibrate, get(), flags);
    }
};

struct Source : Handle<tare_source, tare_source_retain, tare_source_release> {
    using Handle::Handle;
    Source(const Runtime &runtime, const std::string &path)
        : Handle(std::in_place, tare_source_open, runtime.get(), path.c_str()) {
    }
    // The memory must outlive every graph that uses it.
    Source(const Runtime &runtime, std::span<const std::byte> memory)
        : Handle(std::in_place, tare_source_wrap, runtime.get(), memory.data(), memory.size()) {
    }

    uint64_t bytes() const {
        return tare_source_bytes(get());
    }
    void read(uint64_t offset, std::span<std::byte> data) const {
        call(tare_source_read, get(), offset, data.data(), data.size());
    }
};

// The first mistake is thrown where it is made, and again by every later call that builds.
class Graph : public Handle<tare_graph, tare_graph_retain, tare_graph_release> {
    template <class Function, class... Arguments>
    auto add(Function function, Arguments... arguments) {
        auto result = function(get(), arguments...);
        call(tare_graph_status, get());
        return result;
    }
    template <class Function, class... Arguments>
    tare_tensor declare(Function function, const std::string &name, tare_type type,
                        const Shape &shape, Arguments... arguments) {
        return add(function, name.c_str(), type, detail::count(shape), shape.data(), arguments...);
    }

  public:
    using Handle::Handle;
    explicit Graph(const Runtime &runtime)
        : Handle(std::in_place, tare_graph_create, runtime.get()) {
    }

    tare_dim symbol(const std::string &name, int64_t min, int64_t max) {
        return add(tare_graph_symbol, name.c_str(), min, max);
    }
    uint32_t stage() {
        return add(tare_graph_stage);
    }

    tare_tensor input(const std::string &name, tare_type type, const Shape &shape) {
        return declare(tare_graph_input, name, type, shape);
    }
    tare_tensor weight(const std::string &name, tare_type type, const Shape &shape,
                       const Source &source, uint64_t offset) {
        return declare(tare_graph_weight, name, type, shape, source.get(), offset);
    }
    tare_tensor constant(const std::string &name, tare_type type, const Shape &shape,
                         std::span<const std::byte> data) {
        if (const tare_type_info *info = tare_type_describe(type)) {
            double values = 1;
            for (tare_dim size : shape)
                values *= static_cast<double>(size);
            detail::require(values * info->block_bytes ==
                                static_cast<double>(data.size()) * info->block_values,
                            "a constant's data do not have the size of its shape");
        }
        return declare(tare_graph_constant, name, type, shape, data.data());
    }
    tare_tensor constant(const std::string &name, const Shape &shape, std::span<const float> data) {
        return constant(name, TARE_TYPE_F32, shape, std::as_bytes(data));
    }
    tare_tensor state(const std::string &name, tare_type type, const Shape &shape) {
        return declare(tare_graph_state, name, type, shape);
    }
    tare_tensor output(const std::string &name, tare_tensor x) {
        return add(tare_graph_output, name.c_str(), x);
    }
    tare_tensor name(const std::string &name, tare_tensor x) {
        return add(tare_graph_name, name.c_str(), x);
    }

    tare_type type(tare_tensor x) const {
        return tare_graph_type(get(), x);
    }
    uint32_t rank(tare_tensor x) const {
        return tare_graph_rank(get(), x);
    }
    tare_dim dim(tare_tensor x, int32_t axis) const {
        return tare_graph_dim(get(), x, axis);
    }

    tare_tensor reshape(tare_tensor x, const Shape &shape) {
        return add(tare_graph_reshape, x, detail::count(shape), shape.data());
    }
    tare_tensor permute(tare_tensor x, const std::vector<uint32_t> &axes) {
        detail::require(axes.size() == rank(x), "a permutation needs one entry for each axis");
        return add(tare_graph_permute, x, axes.data());
    }
    tare_tensor slice(tare_tensor x, int32_t axis, int64_t first, int64_t count) {
        return add(tare_graph_slice, x, axis, first, count);
    }
    tare_tensor cast(tare_tensor x, tare_type type) {
        return add(tare_graph_cast, x, type);
    }
    tare_tensor concat(tare_tensor a, tare_tensor b, int32_t axis) {
        return add(tare_graph_concat, a, b, axis);
    }
    tare_tensor gather(tare_tensor table, tare_tensor rows) {
        return add(tare_graph_gather, table, rows);
    }
    tare_tensor write(tare_tensor state, tare_tensor rows, tare_tensor values) {
        return add(tare_graph_write, state, rows, values);
    }
    tare_tensor matmul(tare_tensor x, tare_tensor weight) {
        return add(tare_graph_matmul, x, weight);
    }
    tare_tensor attention(tare_tensor queries, tare_tensor keys, tare_tensor values,
                          tare_attention_options options = {}) {
        return add(tare_graph_attention, queries, keys, values, detail::sized(options));
    }
    tare_tensor rotary_table(tare_tensor positions, tare_tensor frequencies, float magnitude = 1) {
        return add(tare_graph_rotary_table, positions, frequencies, magnitude);
    }
    tare_tensor rotate(tare_tensor x, tare_tensor table, tare_pairing pairing) {
        return add(tare_graph_rotate, x, table, pairing);
    }
    tare_tensor norm(tare_op op, tare_tensor x, tare_tensor gain, tare_tensor bias, float epsilon) {
        return add(tare_graph_norm, op, x, gain, bias, epsilon);
    }
    tare_tensor binary(tare_op op, tare_tensor a, tare_tensor b) {
        return add(tare_graph_binary, op, a, b);
    }
    tare_tensor unary(tare_op op, tare_tensor x) {
        return add(tare_graph_unary, op, x);
    }
    tare_tensor convolve(tare_tensor x, tare_tensor weight, tare_convolution_options options = {}) {
        return add(tare_graph_convolve, x, weight, detail::sized(options));
    }
    tare_tensor convolve_transposed(tare_tensor x, tare_tensor weight,
                                    tare_convolution_options options = {}) {
        return add(tare_graph_convolve_transposed, x, weight, detail::sized(options));
    }
    tare_tensor pick_steps(tare_tensor x, tare_tensor past, tare_tensor steps) {
        return add(tare_graph_pick_steps, x, past, steps);
    }
    tare_tensor lstm(tare_tensor gates, tare_tensor weight, tare_tensor initial = 0) {
        return add(tare_graph_lstm, gates, weight, initial);
    }
    tare_tensor custom(const tare_custom *op, const std::vector<tare_tensor> &inputs,
                       std::span<const std::byte> parameters = {}) {
        return add(tare_graph_custom, op, inputs.data(), detail::count(inputs), parameters.data(),
                   parameters.size());
    }
};

struct Plan : Handle<tare_plan, tare_plan_retain, tare_plan_release> {
    using Handle::Handle;
    explicit Plan(const Graph &graph, tare_plan_options options = {})
        : Handle(std::in_place, tare_plan_create, graph.get(), detail::sized(options)) {
    }

    tare_plan_info describe() const {
        return *tare_plan_describe(get());
    }
    // One for each pool, the host's first.
    auto ledgers() const {
        return detail::list(tare_plan_ledger, get());
    }
    auto residents() const {
        return detail::list(tare_plan_resident, get());
    }
    auto blocks() const {
        return detail::list(tare_plan_block, get());
    }
    uint32_t node_count(uint32_t device) const {
        return tare_plan_node_count(get(), device);
    }
    const char *idle_reason(uint32_t device) const {
        return tare_plan_idle_reason(get(), device);
    }
};

struct Program : Handle<tare_program, tare_program_retain, tare_program_release> {
    using Handle::Handle;
    explicit Program(const Plan &plan, tare_load_options options = {})
        : Handle(std::in_place, tare_program_load, plan.get(), detail::sized(options)) {
    }

    Plan plan() const {
        return Plan(tare_program_plan(get()));
    }
};

struct Session : Handle<tare_session, tare_session_retain, tare_session_release> {
    using Handle::Handle;
    explicit Session(const Program &program)
        : Handle(std::in_place, tare_session_open, program.get()) {
    }

    const tare_view &view(tare_tensor tensor) const {
        const tare_view *found = tare_session_view(get(), tensor);
        detail::require(found, "the tensor is neither an input nor an output");
        return *found;
    }
    // The whole of a view, in place, with each symbol at its largest.
    template <class Value>
    requires std::same_as<Value, float> || std::same_as<Value, int32_t> std::span<Value>
    values(tare_tensor tensor)
    const {
        const tare_view &found = view(tensor);
        detail::require(found.type == (std::same_as<Value, float> ? TARE_TYPE_F32 : TARE_TYPE_I32),
                        "the tensor's values have another type");
        size_t count = 1;
        for (tare_dim size : std::span(found.shape, found.rank))
            count *= static_cast<size_t>(size);
        return {static_cast<Value *>(found.data), count};
    }

    void run(std::span<const int64_t> sizes = {}, uint32_t stage = 0) {
        call(tare_session_run, get(), stage, sizes.data(), detail::count(sizes));
    }
    void run(std::initializer_list<int64_t> sizes, uint32_t stage = 0) {
        run(std::span(sizes), stage);
    }
    void cancel() const noexcept {
        tare_session_cancel(get());
    }
};

} // namespace tare
#endif
