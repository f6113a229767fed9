// A first-in first-out queue that starts again at the front when it empties, so that it stays in the host's cache.
#pragma once

#include "layout.h"

template <class Item, u32 CAPACITY>
class Queue {
 public:
  void clear() { first_ = end_ = 0; }
  bool empty() const { return first_ == end_; }
  u32 size() const { return end_ - first_; }
  u32 room() const { return CAPACITY - size(); }
  Item& at(u32 n) { return items_[(first_ + n) % CAPACITY]; }
  Item& front() { return items_[first_ % CAPACITY]; }
  void push(Item item) { items_[end_++ % CAPACITY] = item; }
  Item pop() {
    Item item = items_[first_++ % CAPACITY];
    if (empty()) clear();
    return item;
  }

 private:
  u32 first_, end_;
  Item items_[CAPACITY];
};
