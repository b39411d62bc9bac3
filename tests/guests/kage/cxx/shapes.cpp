#include "shapes.hpp"

Shape *make_square(int side) { return new Square(side); }
