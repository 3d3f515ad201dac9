BUILD ?= build
CFLAGS = -std=c11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -Icompiler -Iruntime -MMD
OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard compiler/*/*.c))
all: $(OBJECTS)
$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c $< -o $@
-include $(OBJECTS:.o=.d)
