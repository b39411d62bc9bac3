/* Classes whose virtual tables, thunks and inline functions are in two files. */
#pragma once

struct Named {
    virtual const char *name() const = 0;
    virtual ~Named() = default;
};

struct Shape {
    virtual int area() const = 0;
    virtual const Named &named() const = 0;
    virtual ~Shape() = default;
};

struct Square final : Shape, virtual Named {
    int side;
    explicit Square(int side) : side(side) {}
    int area() const override { return side * side; }
    const Named &named() const override { return *this; }
    const char *name() const override { return side == 3 ? "small" : "large"; }
};

Shape *make_square(int side);
