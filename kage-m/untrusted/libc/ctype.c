/* Character classes, with the table that newlib's header reads. */
#include <ctype.h>

/* Indexed from EOF, which is -1. */
#define RANGE(first, last) [1 + (first)... 1 + (last)]

const char _ctype_[257] = {
    RANGE(0, 8) = _C,     RANGE('\t', '\r') = _C | _S, RANGE(14, 31) = _C,        RANGE(' ', ' ') = (char)(_S | _B),
    RANGE('!', '/') = _P, RANGE('0', '9') = _N,        RANGE(':', '@') = _P,      RANGE('A', 'F') = _U | _X,
    RANGE('G', 'Z') = _U, RANGE('[', '`') = _P,        RANGE('a', 'f') = _L | _X, RANGE('g', 'z') = _L,
    RANGE('{', '~') = _P, RANGE(127, 127) = _C,
};

#define CLASS(name, mask)                                                                          \
    int(name)(int character) { return _ctype_[1 + character] & (mask); }

CLASS(isalnum, _U | _L | _N)
CLASS(isalpha, _U | _L)
CLASS(iscntrl, _C)
CLASS(isdigit, _N)
CLASS(isgraph, _P | _U | _L | _N)
CLASS(islower, _L)
CLASS(isprint, _P | _U | _L | _N | _B)
CLASS(ispunct, _P)
CLASS(isspace, _S)
CLASS(isupper, _U)
CLASS(isxdigit, _X | _N)

int(isblank)(int character) { return character == ' ' || character == '\t'; }

int(tolower)(int character) { return character >= 'A' && character <= 'Z' ? character + 'a' - 'A' : character; }

int(toupper)(int character) { return character >= 'a' && character <= 'z' ? character + 'A' - 'a' : character; }
