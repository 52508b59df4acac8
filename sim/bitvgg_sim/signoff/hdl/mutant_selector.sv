// Which mutant of a schema is switched on: `+mutant=N`. With none, it is the original design.
package mutant_selector;
  function automatic int from_command_line();
    int number = 0;
    void'($value$plusargs("mutant=%d", number));
    return number;
  endfunction

  int chosen = from_command_line();
endpackage
