# Rewrites the depfile DEPFILE without the quoting that only GNU make reads. CMake would take it for part of
# a path, and miss an import in a directory such as `os=linux`.
file(READ "${DEPFILE}" text)
string(REPLACE "$(or =)" "=" text "${text}")
string(REGEX REPLACE "\\\\([[*?|%])" "\\1" text "${text}")
file(WRITE "${DEPFILE}" "${text}")
