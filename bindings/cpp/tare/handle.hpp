// What the C++ classes are made of: exceptions, counted references and ranges.
#ifndef TARE_HANDLE_HPP
#define TARE_HANDLE_HPP

#include <cstddef>
#include <iterator>
#include <stdexcept>
#include <tare/base.h>
#include <utility>
#include <vector>

namespace tare {

class Error : public std::runtime_error {
  public:
    Error(tare_status status, const char *message) : std::runtime_error(message), status_(status) {
    }
    tare_status status() const noexcept {
        return status_;
    }

  private:
    tare_status status_;
};

// Calls any C function whose last parameter is a tare_error, and throws if it fails.
template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
    tare_error error;
    if (function(arguments..., &error) != TARE_OK)
        throw Error(error.status, error.message);
}

// The same for a function that gives its result in the parameter before that.
template <class Result, class Function, class... Arguments>
Result call_for(Function function, Arguments... arguments) {
    Result result{};
    call(function, arguments..., &result);
    return result;
}

// A counted reference, as std::shared_ptr is: a copy refers to the same object.
template <class Object, void (*retain)(Object *), void (*release)(Object *)> class Handle {
  public:
    // Adds a reference of its own.
    explicit Handle(Object *object) noexcept : object_(object) {
        if (object_)
            retain(object_);
    }
    Handle(const Handle &other) noexcept : Handle(other.object_) {
    }
    Handle(Handle &&other) noexcept : object_(std::exchange(other.object_, nullptr)) {
    }
    Handle &operator=(Handle other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Handle() {
        release(object_);
    }

    // For the C functions. Null once it has been moved from.
    Object *get() const noexcept {
        return object_;
    }

    // Takes over the reference that a C function makes.
    template <class Function, class... Arguments>
    Handle(std::in_place_t, Function create, Arguments... arguments)
        : object_(call_for<Object *>(create, arguments...)) {
    }

  private:
    Object *object_;
};

// A range that is gone through once, and computes each item when it is reached. An item is valid
// until the next is asked for.
template <class Owner, class Item, auto pull> class Stream {
  public:
    explicit Stream(Owner owner) : owner_(std::move(owner)) {
    }

    // Null after the last.
    const Item *next() {
        return call_for<const Item *>(pull, owner_.get());
    }

    class iterator {
      public:
        using value_type = Item;
        using difference_type = std::ptrdiff_t;

        explicit iterator(Stream &stream) : stream_(&stream), item_(stream.next()) {
        }
        const Item &operator*() const {
            return *item_;
        }
        const Item *operator->() const {
            return item_;
        }
        iterator &operator++() {
            item_ = stream_->next();
            return *this;
        }
        void operator++(int) {
            ++*this;
        }
        bool operator==(std::default_sentinel_t) const {
            return !item_;
        }

      private:
        Stream *stream_;
        const Item *item_;
    };
    iterator begin() {
        return iterator(*this);
    }
    std::default_sentinel_t end() const {
        return {};
    }

  private:
    Owner owner_;
};

namespace detail {

// The pointer lasts as long as the argument.
template <class Options> const Options *sized(Options &options) {
    options.struct_size = sizeof options;
    return &options;
}

// Copies what a function gives for the indices 0, 1, ... up to its first null.
template <class Item, class Object>
std::vector<Item> list(const Item *(*at)(const Object *, uint32_t), const Object *object) {
    std::vector<Item> items;
    for (uint32_t index = 0; const Item *item = at(object, index); index++)
        items.push_back(*item);
    return items;
}

// For what the C functions cannot check, since they take a pointer alone.
inline void require(bool condition, const char *message) {
    if (!condition)
        throw Error(TARE_ERROR_ARGUMENT, message);
}

template <class Range> uint32_t count(const Range &range) {
    require(range.size() <= UINT32_MAX, "a list has more than 2^32 - 1 items");
    return static_cast<uint32_t>(range.size());
}

} // namespace detail
} // namespace tare
#endif
