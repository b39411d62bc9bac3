// A global object, and an exception that unwinds through a destructor.

namespace {
unsigned trace;

[[gnu::noipa]] void note(unsigned digit) { trace = trace * 10 + digit; }

struct Global {
    Global() { note(1); }
} global;

struct Local {
    Local() { note(2); }
    ~Local() { note(3); }
};

[[gnu::noinline]] void fail()
{
    Local local;
    throw 4u;
}
}

extern "C" unsigned cxx_trace()
{
    try {
        fail();
    } catch (unsigned digit) {
        note(digit);
    }
    return trace;
}
