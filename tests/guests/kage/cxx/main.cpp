/* C++ without exceptions. It must print the same on FreeRTOS. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "shapes.hpp"
#include "task.h"

struct Noisy {
    const char *name;
    explicit Noisy(const char *name) : name(name) { printf("%s is built\n", name); }
    ~Noisy() { printf("%s is destroyed\n", name); }
};

static Noisy second("second"), first __attribute__((init_priority(200))) ("first");

template <typename Item, unsigned length> class Channel {
    QueueHandle_t queue = xQueueCreate(length, sizeof(Item));

public:
    void send(const Item &item) { xQueueSend(queue, &item, portMAX_DELAY); }
    Item receive()
    {
        Item item;
        xQueueReceive(queue, &item, portMAX_DELAY);
        return item;
    }
};

template <typename Work> struct Thread {
    static void enter(void *work)
    {
        (*static_cast<Work *>(work))();
        vTaskDelete(nullptr);
    }
    explicit Thread(Work work)
    {
        if (xTaskCreate(enter, "thread", 512, new Work(work), 2, nullptr) != pdPASS)
            exit(1);
    }
};

struct Slow {
    int value;
    Slow()
    {
        puts("slow is built");
        vTaskDelay(5);
        value = 42;
    }
};

static int slow_value()
{
    static Slow slow;
    return slow.value;
}

struct alignas(64) Aligned {
    int value = 7;
};

static Channel<int, 2> channel;

static void run(void *)
{
    Shape *shapes[] = {make_square(3), new Square(4)};
    int (Shape::*measure)() const = &Shape::area;
    for (Shape *shape : shapes) {
        printf("%d %s\n", (shape->*measure)(), shape->named().name());
        delete shape;
    }
    for (int offset = 0; offset < 2; offset++)
        Thread([offset] { channel.send(slow_value() + offset); });
    int sum = channel.receive();
    printf("sum %d\n", sum + channel.receive());
    xTaskCreate([](void *) { puts("lambda runs"); vTaskDelete(nullptr); }, "lambda", 512, nullptr, 3, nullptr);
    Aligned *many = new Aligned[3];
    printf("%d %d\n", many[2].value, static_cast<int>(reinterpret_cast<uintptr_t>(many) % 64));
    delete[] many;
    exit(0);
}

int main()
{
    TaskFunction_t volatile code = run;
    xTaskCreate(code, "run", 512, nullptr, 1, nullptr);
    xTaskCreate([](void *) { vTaskDelay(0), vTaskDelete(nullptr); }, "comma", 128, nullptr, 1, nullptr);
    vTaskStartScheduler();
    return 1;
}
