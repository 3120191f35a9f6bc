<?xml version="1.0" encoding="UTF-8"?>
<!-- How long threads stay off their CPU after they were preempted. It needs only sched_switch. -->
<tmfxml>
  <pattern id="preemptions" version="1">
    <head><label value="Preemptions"/></head>
    <location id="Own">
      <stateAttribute type="constant" value="#CurrentScenario"/>
      <stateAttribute type="constant" value="tid"/>
    </location>
    <location id="Thread">
      <stateAttribute type="constant" value="Threads"/>
      <stateAttribute type="query"><stateAttribute type="location" value="Own"/></stateAttribute>
    </location>
    <patternHandler>
      <test id="preempted">
        <if>
          <and>
            <!-- Kernels mark a preemption with 0, or with one bit from 256 up. -->
            <or>
              <condition><field name="prev_state"/><stateValue type="long" value="0"/></condition>
              <and>
                <condition operator="ge"><field name="prev_state"/><stateValue type="long" value="256"/></condition>
                <condition operator="ne"><field name="prev_state"/><stateValue type="long" value="1026"/></condition>
              </and>
            </or>
            <condition operator="ne"><field name="prev_tid"/><stateValue type="long" value="0"/></condition>
          </and>
        </if>
      </test>
      <test id="back">
        <if><condition><stateAttribute type="location" value="Own"/><stateValue type="eventField" value="next_tid"/></condition></if>
      </test>
      <action id="begin">
        <stateChange><stateAttribute type="location" value="Own"/><stateValue type="eventField" value="prev_tid"/></stateChange>
        <stateChange><stateAttribute type="location" value="Thread"/><stateValue type="int" value="1"/></stateChange>
        <stateChange><stateAttribute type="constant" value="Waiting"/><stateValue type="int" value="1" increment="true"/></stateChange>
      </action>
      <action id="end">
        <stateChange><stateAttribute type="location" value="Thread"/><stateValue type="null"/></stateChange>
        <stateChange><stateAttribute type="constant" value="Waiting"/><stateValue type="int" value="-1" increment="true"/></stateChange>
        <segment>
          <segType><segName><stateValue type="eventField" value="next_comm"/></segName></segType>
          <segContent><segField name="tid" type="long"><stateValue type="eventField" value="next_tid"/></segField></segContent>
        </segment>
      </action>
      <!-- One switch may end a wait and begin another. -->
      <fsm id="wait" consuming="false">
        <state id="running"><transition event="sched_switch" cond="preempted" action="begin" target="waiting"/></state>
        <state id="waiting"><transition event="sched_switch" cond="back" action="end" target="done"/></state>
        <final id="done"/>
      </fsm>
    </patternHandler>
  </pattern>

  <timeGraphView id="preempted">
    <head><analysis id="preemptions"/><label value="Preempted threads"/></head>
    <definedValue name="preempted" value="1" color="#d55e00"/>
    <entry path="Threads/*"><display type="self"/></entry>
  </timeGraphView>

  <xyView id="queue">
    <head><analysis id="preemptions"/><label value="Preempted at once"/></head>
    <entry path="Waiting"><display type="self"/></entry>
  </xyView>
</tmfxml>
